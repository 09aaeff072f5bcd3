// Sums vectors over all MPI ranks, in sizes that take UCX from short messages to rendezvous. Every
// rank checks every element. MPI's default error handler ends the job if a call fails.
#include <mpi.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

uint64_t Contribution(uint64_t rank, uint64_t index, uint64_t count) {
  return (rank * 0x9e3779b97f4a7c15 + count) * (index + 1);
}

bool SumsAreRight(int rank, int ranks, int count) {
  std::vector<uint64_t> own(count);
  std::vector<uint64_t> sums(count);
  for (int i = 0; i < count; ++i) own[i] = Contribution(rank, i, count);
  MPI_Allreduce(own.data(), sums.data(), count, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 0; i < count; ++i) {
    uint64_t expected = 0;
    for (int each = 0; each < ranks; ++each) expected += Contribution(each, i, count);
    if (sums[i] != expected) {
      std::printf("rank %d: sum %d of %d is wrong\n", rank, i, count);
      return false;
    }
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int count = 1; count <= 1 << 18; count *= 8) {
    if (!SumsAreRight(rank, ranks, count)) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }
  std::printf("rank %d of %d: all sums are right\n", rank, ranks);
  MPI_Finalize();
}
