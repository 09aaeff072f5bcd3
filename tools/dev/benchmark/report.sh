# shellcheck shell=bash disable=SC2154,SC2016
# The table and the plot, from the files that `measure` has left in `samples`.

# Prints the median of the figures on stdin, and then their least and their greatest.
spread() {
  sort -g | awk '{ x[NR] = $1 } END { print (x[int((NR + 1) / 2)] + x[int(NR / 2) + 1]) / 2, x[1], x[NR] }'
}

summarise() {
  spread | awk '{ f = $1 < 10 ? "%.2f" : $1 < 100 ? "%.1f" : "%.0f"; printf f " (" f "–" f ")", $1, $2, $3 }'
}

# NAME LINK BASELINE. A ratio is taken within each round, and within the link if BASELINE has both.
ratio() {
  local baseline=$samples/$3.$2
  [[ -f $baseline ]] || baseline=$samples/$3.udp
  paste "$samples/$1.$2" "$baseline" | awk '{ print $1 / $2 }' | summarise
}

print_heading() {
  echo '| Measurement | Unit | `udp` | `shm` | Compared with | Ratio, `udp` | Ratio, `shm` |'
  echo '|---|---|--:|--:|---|--:|--:|'
}

# The ACTION that prints a row.
print_row() {
  local link baseline baselines
  local -A figures=([shm]='') ratios=([udp]='' [shm]='')
  IFS=';' read -ra baselines <<<"$4"
  for link in $1; do
    figures[$link]=$(summarise <"$samples/$2.$link")
    for baseline in "${baselines[@]}"; do
      ratios[$link]+=${ratios[$link]:+<br>}$(ratio "$2" "$link" "$baseline")
    done
  done
  echo "| $2 | $3 | ${figures[udp]} | ${figures[shm]} | ${4//;/<br>} | ${ratios[udp]} | ${ratios[shm]} |"
}

# Prints the gnuplot command for the three curves of WHAT.
curves() {
  local curve size
  echo "plot for [title in 'udp shm UCX'] '-' with yerrorlines linewidth 1.5 pointtype 7 pointsize 0.5 title title"
  for curve in "$1 %s.udp" "$1 %s.shm" "UCX $1 %s.udp"; do
    for size in "${sizes[@]}"; do echo "$size $(spread <"$samples/${curve/\%s/$size}")"; done
    echo e
  done
}

draw() {
  gnuplot <<PLOT
set terminal svg size 900,380 background 'white'
set multiplot layout 1,2
set logscale x 2; set logscale y; set grid; set key left top
set xrange [8:2097152]; set xtics 16, 16; set format x '%.0b %BB'; set xlabel 'Message size'
set ylabel 'WRITE bandwidth, GB/s'
$(curves bandwidth)
set ylabel 'SEND latency, µs'
$(curves latency)
PLOT
}
