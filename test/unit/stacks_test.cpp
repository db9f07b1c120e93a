#include <gtest/gtest.h>

#include <map>
#include <random>

#include "tools/stacks/function_name.h"
#include "tools/stacks/python_lines.h"
#include "tools/stacks/tally.h"

namespace peerscope {
namespace {

constexpr Nanoseconds milli = 1'000'000;

// Of 40 functions with 500 addresses each, under 7 callers. The first is as likely as the next two.
struct Drawn {
    explicit Drawn(unsigned seed, int samples) {
        std::mt19937 random(seed);
        for (int sample = 0; sample < samples; ++sample) {
            const std::uint64_t function = std::geometric_distribution<>(0.3)(random) % 40;
            const StackId caller = tree.add(empty_stack, native_location(1, random() % 7));
            const Location at = native_location(2, function * 500 + random() % 500);
            tally.add(tree.add(caller, at), 0, milli, sample * 10'000 * milli);
            truth[function] += milli;
            first_caller += address_of(tree[caller].at) == 0 ? milli : 0;
            if (tally.entries().size() > 400) tally.thin(200, tree);
        }
        tally.thin(200, tree);
    }

    StackTree tree;
    Tally tally;
    std::map<std::uint64_t, double> truth;
    double first_caller = 0;
};

TEST(Tally, KeepsItsSizeAndItsTotalHoweverLongTheJob) {
    const Drawn drawn(1, 60'000);
    double total = 0;
    for (const Tally::Entry& entry : drawn.tally.entries()) {
        total += entry.time;
        EXPECT_LT(entry.slice, Tally::slices);
    }
    EXPECT_LE(drawn.tally.entries().size(), 200U);
    EXPECT_NEAR(total, 60'000.0 * milli, 600.0 * milli);
    EXPECT_GT(drawn.tally.slice() * Tally::slices, drawn.tally.covered());
    EXPECT_LE(drawn.tally.slice() * Tally::slices / 2, drawn.tally.covered());
}

TEST(Tally, SumsAreWithinTheStatedErrorAndHaveNoBias) {
    int within = 0;
    double bias = 0;
    for (unsigned seed = 0; seed < 40; ++seed) {
        const Drawn drawn(seed, 3000);
        double of_function = 0;
        double of_caller = 0;
        for (const Tally::Entry& entry : drawn.tally.entries()) {
            const StackTree::Node node = drawn.tree[entry.stack];
            of_function += address_of(node.at) < 500 ? entry.time : 0;
            of_caller += address_of(drawn.tree[node.callers].at) == 0 ? entry.time : 0;
        }
        const auto error = static_cast<double>(drawn.tally.error());
        within += std::abs(of_function - drawn.truth.at(0)) <= error ? 1 : 0;
        within += std::abs(of_caller - drawn.first_caller) <= error ? 1 : 0;
        bias += (of_caller / drawn.first_caller - 1) / 40;
    }
    EXPECT_GE(within, 76);
    EXPECT_NEAR(bias, 0, 0.07);
}

// The mangled names are g++'s and gfortran's.
TEST(FunctionName, IsWhatItsProgrammerWrote) {
    const std::map<std::string, std::string> names{
        {"_ZN4mesh4GridIdE6refineEi", "mesh::Grid<double>::refine"},
        {"_ZNK4mesh4GridclEii", "mesh::Grid::operator()"},
        {"_Z3maxIiET_S0_S0_", "max<int>"},
        {"_Z4makeIjESt6vectorIT_SaIS1_EEv", "make<unsigned int>"},
        {"_ZN12_GLOBAL__N_14stepEPFviE", "(anonymous namespace)::step"},
        {"_ZZ4mainENKUlvE_clEv", "main::{lambda()#1}::operator()"},
        {"_Znwm", "operator new"},
        {"_Z5solvei._omp_fn.2", "solve._omp_fn.2"},
        {"solve.constprop.0.isra.0", "solve"},
        {"solve.cold", "solve"},
        {".omp_outlined..3", ".omp_outlined"},
        {"__physics_MOD_advance", "physics::advance"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"dgemm_", "dgemm_"},
        {"_Znonsense", "_Znonsense"},
    };
    for (const auto& [symbol, name] : names) EXPECT_EQ(function_name(symbol.c_str()), name);
    EXPECT_TRUE(is_better_symbol("write", "__write"));
    EXPECT_TRUE(is_better_symbol("MPI_Send", "PMPI_Send"));
}

TEST(PythonLine, AnyBytesGiveALineOrNone) {
    std::mt19937 random(5);
    for (int round = 0; round < 2000; ++round) {
        std::string table(random() % 40, '\0');
        for (char& byte : table) byte = static_cast<char>(random());
        EXPECT_GE(python_line(table, 7, static_cast<long>(random() % 100) - 2, 10 + round % 2), 0);
    }
    // Two bytes on line 7, four on line 9, and none after them.
    for (const auto& [minor, table] : {std::pair(10, std::string("\x02\x00\x04\x02", 4)),
                                       std::pair(11, std::string("\xe8\x00\xe9\x04", 4))}) {
        EXPECT_EQ(python_line(table, 7, 0, minor), 7);
        EXPECT_EQ(python_line(table, 7, 4, minor), 9);
        EXPECT_EQ(python_line(table, 7, 6, minor), 0);
    }
}

}  // namespace
}  // namespace peerscope
