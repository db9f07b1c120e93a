// These run on the real channel: over shared memory, and over the fake MPI.
#include <gtest/gtest.h>

#include <deque>
#include <list>
#include <random>
#include <vector>

#include "common/base/immortal.h"
#include "test/unit/fake_mpi.h"
#include "tools/profiler/listeners/critical_path/receive_order.h"

namespace peerscope::shim::critical {
namespace {

constexpr int no_clock = -1;
constexpr WorldRank cancelled = -1;

// A message's number travels as the length of its path, and in each of its shares.
int number_of(const ClockMessage* message) {
    if (message == nullptr) return no_clock;
    const Path& path = message->path;
    for (std::uint32_t index = 0; index < path.share_count; ++index) {
        if (path.shares[index].useful != path.length.useful) ADD_FAILURE() << "a share is damaged";
    }
    return static_cast<int>(path.length.useful);
}

int number_and_free(KeptClock* kept) {
    const int number = number_of(kept == nullptr ? nullptr : &kept->message);
    std::free(kept);
    return number;
}

// Rank 0 receives. It shares memory with ranks 1 and 2, but not with rank 3.
constexpr int ranks = 4;
constexpr WorldRank local = 1;
constexpr WorldRank remote = 3;

class Job {
public:
    Job() : inboxes_(new_inboxes()), inbox(inboxes_[0]) {
        fake::start_job(ranks);
        for (int rank = 0; rank < ranks; ++rank) {
            fake::act_as(rank);
            fake::share_clock_among(rank == remote ? fake::Group{remote} : fake::Group{0, 1, 2});
            EXPECT_TRUE(inboxes_[rank].channel.open());
        }
        fake::act_as(0);
    }

    void send(const Envelope& from, int number, std::uint32_t question = 0) {
        fake::act_as(from.peer);
        inboxes_[from.peer].channel.send(0, [&](ClockMessage& message) {
            message.context = from.context;
            message.tag = from.tag;
            message.question = question;
            message.path.length.useful = number;
            message.path.share_count = number % 33;
            std::fill_n(message.path.shares.begin(), number % 33, Share{number, from.peer});
        });
        fake::act_as(0);
    }

    int receive(const Envelope& from, Expected expected = Expected::sent) {
        const Inbox::Found found = inbox.find(from, expected);
        const int number = number_of(found.message);
        if (found.message != nullptr) inbox.remove(from, found);
        return number;
    }

private:
    // An inbox is made to last as long as its process, and gives no memory back.
    static std::array<Inbox, ranks>& new_inboxes() {
        static Immortal<std::list<std::array<Inbox, ranks>>> all;
        return all->emplace_back();
    }

    std::array<Inbox, ranks>& inboxes_;

public:
    Inbox& inbox;
};

TEST(Inbox, KeepsTheOrderOfEachEnvelopeWhateverTheOrderOfAsking) {
    Job job;
    const std::vector<Envelope> envelopes{{1, local, 5},  {1, local, 6},  {2, local, 5},
                                          {1, remote, 5}, {1, remote, 6}, {1, 2, 5}};
    for (int number = 0; number < 18; ++number) job.send(envelopes[number % 6], number);
    for (const int index : {2, 1, 5, 4, 0, 3}) {
        for (int number = index; number < 18; number += 6)
            EXPECT_EQ(job.receive(envelopes[index]), number);
        EXPECT_EQ(job.receive(envelopes[index], Expected::maybe), no_clock);
    }
    EXPECT_EQ(fake::gaps_noted(), 0);
}

TEST(Inbox, KeepsTheOrderWhenARingOverflowsIntoMpi) {
    Job job;
    fake::delay_messages(2);
    const Envelope from{1, local, 5};
    int sent = 0;
    for (int received = 0; received < 3000; ++received) {
        // Bursts, so that the ring has room again while diverted messages are still in flight.
        while (received % 100 == 0 && sent < std::min(received + 600, 3000)) job.send(from, sent++);
        ASSERT_EQ(job.receive(from), received);
    }
    EXPECT_GT(fake::messages_sent(), 0);
    EXPECT_LT(fake::messages_sent(), sent);
}

TEST(Inbox, ADivertedClockDoesNotOvertakeThoseInTheRing) {
    Job job;
    const Envelope from{1, local, 5};
    int sent = 0;
    while (fake::messages_sent() == 0 && sent < 10000) job.send(from, sent++);
    ASSERT_GT(sent, 1);
    job.inbox.collect_by_mpi();
    for (int number = 0; number < sent; ++number) ASSERT_EQ(job.receive(from), number);
}

TEST(Inbox, AMissingClockIsAGapOnlyIfItWasExpected) {
    Job job;
    EXPECT_EQ(job.receive({1, local, 5}, Expected::maybe), no_clock);
    EXPECT_EQ(fake::gaps_noted(), 0);
    EXPECT_EQ(job.receive({1, local, 5}, Expected::sent), no_clock);
    EXPECT_EQ(fake::gaps_noted(), 1);
}

TEST(Inbox, DiscardsClocksThatHaveComeAndThatAreYetToCome) {
    for (const WorldRank peer : {local, remote}) {
        Job job;
        const Envelope from{1, peer, 5};
        job.send(from, 0);
        for (int count = 0; count < 3; ++count) job.inbox.discard(from);
        job.send({1, peer, 6}, 9);
        for (int number = 1; number < 5; ++number) job.send(from, number);
        EXPECT_EQ(job.receive(from), 3);
        EXPECT_EQ(job.receive(from), 4);
        EXPECT_EQ(job.receive({1, peer, 6}), 9);
    }
}

TEST(Inbox, AClockThatIsPutBackIsTheOldestAgain) {
    for (const bool is_collected : {false, true}) {
        Job job;
        const Envelope from{1, local, 5};
        job.send(from, 1);
        job.send(from, 2);
        if (is_collected) job.inbox.collect(local);
        job.inbox.put_back(job.inbox.take(from, job.inbox.find(from, Expected::sent)));
        job.send(from, 3);
        job.inbox.collect(local);
        for (const int number : {1, 2, 3}) EXPECT_EQ(job.receive(from), number);
    }
}

TEST(Inbox, ListsQuestionsOldestFirstUntilTheyAreReceived) {
    Job job;
    for (int number = 0; number < 4; ++number) job.send({1, local, number}, number, number);
    std::vector<int> askers;
    job.inbox.channel.for_each_asker([&](WorldRank rank) { askers.push_back(rank); });
    EXPECT_EQ(askers, std::vector{local});

    job.inbox.collect(local);
    job.receive({1, local, 2});
    std::vector<int> listed;
    for (const KeptClock* each = job.inbox.first_question(); each != nullptr;
         each = each->among_questions.next) {
        listed.push_back(number_of(&each->message));
    }
    EXPECT_EQ(listed, (std::vector{1, 3}));
}

TEST(Inbox, AQuestionEndsWithItsLatestAnswer) {
    Job job;
    const std::uint32_t answered = job.inbox.new_question();
    const std::uint32_t unanswered = job.inbox.new_question();
    const Envelope answer{answer_context, local, static_cast<std::int32_t>(answered)};
    job.send(answer, 1);
    job.send(answer, 2);
    EXPECT_EQ(number_and_free(job.inbox.close_question(unanswered, local)), no_clock);
    EXPECT_EQ(number_and_free(job.inbox.close_question(answered, local)), 2);
    job.send(answer, 3);
    EXPECT_EQ(number_and_free(job.inbox.close_question(answered, local)), no_clock);
}

TEST(Inbox, DropsAllAndNotesAGapBeyond100000ClocksAndThePostedReceives) {
    Job job;
    const Envelope from{1, local, 5};
    job.inbox.posted_receives = 2;
    const auto pile_up = [&](int number) {
        job.send(from, number);
        job.inbox.collect(local);
    };
    for (int count = 0; count < 100'002; ++count) pile_up(0);
    EXPECT_EQ(fake::gaps_noted(), 0);
    pile_up(7);
    EXPECT_EQ(fake::gaps_noted(), 1);
    EXPECT_EQ(job.receive(from), 7);
}

// The reference is MPI's rule: a message goes to the oldest posted receive that accepts it, and a
// new receive takes the oldest message that it accepts. The shim sees only what MPI would tell it.
class Matching {
public:
    struct Message {
        Envelope envelope;
        int number;
    };
    struct Receive : PostedReceive {
        bool is_complete;  // inside MPI
        Message message;
    };

    Job job;
    ReceiveOrder order{job.inbox};
    std::list<Receive> open;
    int finished = 0;

    void send(const Envelope& from) {
        job.send(from, sent_);
        in_flight_[from.peer].push_back({from, sent_++});
    }

    void arrive_from(WorldRank peer) {
        if (in_flight_[peer].empty()) return;
        const Message message = in_flight_[peer].front();
        in_flight_[peer].pop_front();
        for (Receive& receive : open) {
            if (match(receive, message)) return;
        }
        unexpected_.push_back(message);
    }

    Receive& post(const Envelope& posted) {
        Receive& receive = open.emplace_back();
        receive.posted = receive.matched = posted;
        order.add(receive);
        const auto taken = std::find_if(unexpected_.begin(), unexpected_.end(),
                                        [&](const Message& each) { return match(receive, each); });
        if (taken != unexpected_.end()) unexpected_.erase(taken);
        return receive;
    }

    // It has no effect on a receive that has matched.
    static void cancel(Receive& receive) {
        receive.may_be_cancelled = true;
        if (std::exchange(receive.is_complete, true)) return;
        receive.message = {{receive.posted.context, cancelled, 0}, no_clock};
    }

    // As when a sender waits to hear of a receive: clocks are handed out ahead of their messages.
    bool serve_early(const Envelope& from) {
        return order.serve_before(order.next_number(), from, Expected::maybe, {ask, nullptr});
    }

    // As MPI_Wait does. Returns the number of the clock that the receive gets.
    int finish(Receive& receive) {
        ask(receive, nullptr);
        order.remove(receive);
        int number = number_and_free(receive.clock);
        if (number == no_clock && receive.matched.peer != cancelled) {
            EXPECT_TRUE(order.serve_before(receive.number, receive.matched, Expected::sent,
                                           {ask, nullptr}));
            number = job.receive(receive.matched);
        }
        open.remove_if([&](const Receive& each) { return &each == &receive; });
        ++finished;
        return number;
    }

private:
    static bool match(Receive& receive, const Message& message) {
        const Envelope& wanted = receive.posted;
        if (receive.is_complete || wanted.context != message.envelope.context) return false;
        if (wanted.peer != any_source && wanted.peer != message.envelope.peer) return false;
        if (wanted.tag != any_tag && wanted.tag != message.envelope.tag) return false;
        receive.message = message;
        return receive.is_complete = true;
    }

    static void ask(PostedReceive& posted, const void* /*context*/) {
        auto& receive = static_cast<Receive&>(posted);
        if (!receive.is_complete) return;
        receive.matched = receive.message.envelope;
        receive.may_be_cancelled = false;
    }

    int sent_ = 0;
    std::array<std::deque<Message>, ranks> in_flight_;
    std::list<Message> unexpected_;
};

// One in `rarity` of the sources and tags is a wildcard; none if it is 0.
void play_random_traffic(unsigned seed, unsigned rarity, bool cancels) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Matching mpi;
    fake::delay_messages(seed % 3);
    const auto below = [&](std::size_t limit) { return static_cast<int>(random() % limit); };
    const auto finish = [&](Matching::Receive& receive) {
        const int matched = receive.message.number;
        EXPECT_EQ(mpi.finish(receive), matched);
    };
    for (int step = 0; step < 4000 && !testing::Test::HasFailure(); ++step) {
        Envelope envelope{1U + below(2), 1 + below(3), below(2)};
        Matching::Receive* some =
            mpi.open.empty() ? nullptr : &*std::next(mpi.open.begin(), below(mpi.open.size()));
        const int choice = below(20);
        if (choice < 3) {
            mpi.send(envelope);
        } else if (choice < 7) {
            mpi.arrive_from(envelope.peer);
        } else if (choice < 11) {
            if (rarity != 0 && below(rarity) == 0) envelope.peer = any_source;
            if (rarity != 0 && below(rarity) == 0) envelope.tag = any_tag;
            if (mpi.open.size() < 40) mpi.post(envelope);
        } else if (choice < 17) {
            if (some != nullptr && some->is_complete) finish(*some);
        } else if (choice == 17) {
            mpi.serve_early(envelope);
        } else if (choice == 18) {
            below(2) == 0 ? mpi.job.inbox.collect(envelope.peer) : mpi.job.inbox.collect_by_mpi();
        } else if (cancels && some != nullptr && some->clock == nullptr) {
            // To cancel one that has been served is a known gap.
            Matching::cancel(*some);
        }
    }
    if (testing::Test::HasFailure()) return;
    EXPECT_GT(mpi.finished, 200);
    // Each of the rest gets a message after all, the newest receive finishing first.
    for (int count = 0; count < 40 * 12; ++count)
        mpi.send({1U + count % 2, 1 + count / 2 % 3, count / 6 % 2});
    for (int count = 0; count < 3000; ++count) mpi.arrive_from(1 + count % 3);
    while (!mpi.open.empty()) finish(mpi.open.back());
    EXPECT_EQ(mpi.job.inbox.posted_receives, 0U);
    EXPECT_EQ(fake::gaps_noted(), 0);
}

TEST(ReceiveOrder, EachReceiveGetsTheClockOfItsMessageInAnyOrderOfCompletion) {
    for (unsigned seed = 0; seed < 6; ++seed) play_random_traffic(seed, 0, false);
}

TEST(ReceiveOrder, EachReceiveGetsTheClockOfItsMessageAmongWildcards) {
    for (unsigned seed = 0; seed < 12; ++seed) play_random_traffic(seed, 2 + seed % 4 * 3, false);
}

TEST(ReceiveOrder, EachReceiveGetsTheClockOfItsMessageAmongCancelledOnes) {
    for (unsigned seed = 0; seed < 12; ++seed) play_random_traffic(seed, 2 + seed % 4 * 3, true);
}

TEST(ReceiveOrder, AWildcardComesAfterTheReceivesOfTheEnvelopeThatItMatched) {
    Matching mpi;
    Matching::Receive& first = mpi.post({1, 2, 5});
    Matching::Receive& wildcard = mpi.post({1, any_source, 5});
    Matching::Receive& last = mpi.post({1, 1, 5});
    for (const WorldRank peer : {2, 2, 1}) {
        mpi.send({1, peer, 5});
        mpi.arrive_from(peer);
    }
    EXPECT_EQ(mpi.finish(last), 2);
    EXPECT_EQ(mpi.finish(wildcard), 1);
    EXPECT_EQ(mpi.finish(first), 0);
}

TEST(ReceiveOrder, SaysSoIfMpiCannotTellWhatAnEarlierWildcardMatched) {
    Matching mpi;
    Matching::Receive& wildcard = mpi.post({1, any_source, 5});
    const Envelope from{1, local, 5};
    mpi.send(from);
    EXPECT_FALSE(mpi.serve_early(from));
    EXPECT_FALSE(mpi.order.serve_before(mpi.order.next_number(), from, Expected::sent,
                                        {[](PostedReceive&, const void*) {}, nullptr}));
    EXPECT_EQ(wildcard.clock, nullptr);
}

// Two threads have posted at the same time, and MPI has matched the second receive first.
TEST(ReceiveOrder, TakesBackAClockWhoseMessageAnotherReceiveHasGot) {
    Matching mpi;
    const Envelope from{1, local, 5};
    Matching::Receive& first = mpi.post(from);
    mpi.job.send(from, 1);
    mpi.serve_early(from);
    ASSERT_NE(first.clock, nullptr);

    mpi.order.take_back({1, local, 6});
    ASSERT_NE(first.clock, nullptr);
    mpi.order.take_back(from);
    EXPECT_EQ(mpi.job.receive(from), 1);
    mpi.job.send(from, 2);
    EXPECT_EQ(mpi.finish(first), 2);
    EXPECT_EQ(fake::gaps_noted(), 0);
}

}  // namespace
}  // namespace peerscope::shim::critical
