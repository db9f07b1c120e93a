/* No MPI here: a library with functions of MPI's names (-DLIBRARY), and a program that uses it. */
long mpi_init(long a, long b, long c);
int MPI_Barrier(int comm);

#ifdef LIBRARY

long mpi_init(long a, long b, long c) { return a * 100 + b * 10 + c; }
int MPI_Barrier(int comm) { return comm + 1; }

#else

int main(void) { return mpi_init(1, 2, 3) == 123 && MPI_Barrier(41) == 42 ? 0 : 1; }

#endif
