"""Seeded random MPI programs that know their own traffic."""

import random

from support import collectives, sends
from support.scenario import BYTE, DOUBLE, INT, NOTHING, STRIDED, Scenario
from support.windows import ACCESSES, Window


class RandomProgram:
    def __init__(self, seed, ranks, flavours):
        self.random = random.Random(seed)
        self.scenario = Scenario(ranks)
        self.flavours = flavours
        self.live = [self.scenario.world]

    def _members(self, at_least=1):
        ranks = self.scenario.ranks
        return self.random.sample(range(ranks), self.random.randint(at_least, ranks))

    def _edges(self, members):
        return [tuple(self.random.choices(members, k=2)) for _ in range(2 * len(members))]

    def _count(self):
        """From empty to well past the limit of eager sends."""
        return self.random.randrange(1 << self.random.randrange(14))

    def create(self):
        scenario, name = self.scenario, f"comm {len(self.scenario.comms)}"
        members = self._members(at_least=2)
        cut = self.random.randrange(1, len(members))
        periodic = [self.random.random() < 0.5]
        makers = [
            lambda: scenario.comm(name, self._members()),
            lambda: scenario.dup(name, self.random.choice(self.live)),
            lambda: scenario.intercomm(name, members[:cut], members[cut:]),
            lambda: scenario.cartesian(name, members, [len(members)], periodic),
            lambda: scenario.graph(name, members, self._edges(members)),
            lambda: scenario.distributed_graph(name, members, self._edges(members)),
        ]
        self.live.append(self.random.choice(makers)())

    def free(self):
        if len(self.live) > 1:
            self.scenario.free(self.live.pop(self.random.randrange(1, len(self.live))))

    def send(self):
        comm = self.random.choice(self.live)
        source = self.random.choice(comm.members)
        pair = (source, self.random.choice([*comm.peers(source), None]))
        datatype = self.random.choice([BYTE, INT, DOUBLE, STRIDED, NOTHING])
        mode = self.random.choice(sends.MODES + sends.EXCHANGES)
        if mode in sends.EXCHANGES:
            sends.shift(self.scenario, comm, dict([pair]), self._count(), datatype, mode=mode)
            return
        choices = {"tag": self.random.randrange(32768), "times": self.random.randint(1, 3)}
        sends.send(self.scenario, comm, pair, self._count(), datatype, mode=mode, **choices)

    def collective(self):
        comm = self.random.choice(self.live)
        routines = collectives.INTER if comm.is_inter else collectives.INTRA
        if comm.edges_out:
            # Open MPI 4.1's own Ialltoallw crashes on a communicator with a topology.
            routines = [r for r in routines if r != "Alltoallw"] + 3 * collectives.NEIGHBOUR
        routine = self.random.choice(routines)
        may_be_in_place = routine in collectives.IN_PLACE and not comm.is_inter
        collectives.collective(
            self.scenario,
            comm,
            routine,
            self.random.choice(collectives.FORMS),
            count=1 + self._count() // 8,
            root=self.random.choice(comm.members),
            in_place=may_be_in_place and self.random.random() < 0.3,
            times=self.random.randint(1, 2),
            wait_later=self.random.random() < 0.5,
        )

    def one_sided(self):
        comm = self.random.choice([comm for comm in self.live if not comm.is_inter])
        window = Window(self.scenario, comm, self.random.choice(self.flavours))
        for name in self.random.choices(list(ACCESSES), k=12):
            origin, target = self.random.choices(comm.members, k=2)
            window.access(name, origin, target, self.random.randint(1, 50))
        window.free()


def random_scenario(seed, ranks, steps=200, flavours=("allocate", "allocate_shared")):
    program = RandomProgram(seed, ranks, flavours)
    weights = {
        program.create: 4,
        program.free: 2,
        program.send: 20,
        program.collective: 20,
        program.one_sided: 1,
        program.scenario.wait_for_all: 2,
    }
    for step in program.random.choices(list(weights), list(weights.values()), k=steps):
        step()
    return program.scenario
