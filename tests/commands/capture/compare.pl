# compare.pl FIELDS CAPTURE: fails unless tshark and `urxe decode` agree on each of the fields in
# every packet. Each field must occur.
use strict;
use warnings;
no warnings 'portable';

my ($list, $capture) = @ARGV;
open my $lines, '<', $list or die "$list: $!";
my @pairs = map { [split] } grep { !/^#/ } <$lines>;

# A flag that is set counts as 1, and a field that is left out as 0.
sub fields_of {
  my ($text) = @_;
  my %fields = map { /^(\w+)(?:=([^(]+))?/ ? ($1 => $2 // 1) : () } split ' ', $text;
  @fields{qw(from to)} = $text =~ /(\S+):\d+ > (\S+):/;
  $fields{swap} //= $fields{add};
  return \%fields;
}

sub plain { return $_[0] =~ /^0x/ ? hex $_[0] : $_[0] }

my @ours = map { fields_of($_) } grep { / > / } split /\n(?! )/, `urxe decode $capture`;
my @theirs = `tshark -r $capture -T fields -E occurrence=f @{[map { "-e $_->[0]" } @pairs]}`;
@ours == @theirs or die @ours . " packets against " . @theirs;

my %compared;
for my $packet (0 .. $#theirs) {
  my @values = split /\t/, $theirs[$packet] =~ s/\n//r;
  for my $i (grep { $values[$_] ne '' } 0 .. $#values) {
    my ($field, $name) = @{ $pairs[$i] };
    my $expected = $field =~ /immdt|ieth/ ? hex $values[$i] : plain $values[$i];
    my $actual = plain($ours[$packet]{$name} // 0);
    $actual eq $expected or die "packet ", $packet + 1, ": $name is $actual, $field $expected\n";
    ++$compared{$field};
  }
}
$compared{ $_->[0] } or die "no packet has $_->[0]\n" for @pairs;
