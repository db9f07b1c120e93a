"""The job of test_languages.py. mpi4py loads libmpi late, and asks for MPI_THREAD_MULTIPLE."""

from array import array

from mpi4py import MPI

copy = MPI.COMM_WORLD.Dup()
copy.Set_name("copy")
copy.Create_group(copy.Get_group())
words = memoryview(array("i", [copy.rank + 1] * 10))

if copy.rank == 0:
    copy.Send(words, 1)
    request = copy.Send_init(words[:3], 1)
else:
    copy.Recv(words, 0)
    request = copy.Recv_init(words[:3], 0)
for _ in range(2):
    request.Start()
    request.Wait()
request.Free()

copy.Bcast(words[:5], root=1)
copy.Allreduce(MPI.IN_PLACE, words[:2])
assert words[0] == 2

window = MPI.Win.Create(bytearray(40), comm=copy)
window.Fence()
if copy.rank == 0:
    window.Put(words[:7], 1)
window.Fence()
window.Free()
