import threading

from mpi4py import MPI

from peerscope import marks

world = MPI.COMM_WORLD
other = 1 - world.rank


def exchange(tag):
    for _ in range(500):
        world.Sendrecv(bytearray(10), other, tag, bytearray(10), other, tag)


with marks.phase("threads é"):
    marks.comment("from Python")
    # The second set of threads takes over the records of the first.
    for _ in range(2):
        threads = [threading.Thread(target=exchange, args=[tag]) for tag in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

marks.checkpoint_begin()
marks.checkpoint_end()
marks.restart_begin()
marks.restart_end()
with open(f"state.{world.rank}", "w") as file:
    file.write("state")
