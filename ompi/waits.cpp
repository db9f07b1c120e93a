// Timing the waits and tests of requests.
#include "ompi/timer.h"

namespace peerscope {
namespace {

using Table = ompi_request_fns_t;

Table own_table{};

template <TimeKind Kind, CallWord::State State, auto Member>
struct OfRequests : TimingRule<Kind, State> {
    static inline std::remove_reference_t<decltype(own_table.*Member)> next = nullptr;

    template <typename... Rest>
    static void note(Timer& timer, std::size_t count, Request* requests, Rest... /*rest*/) {
        timer.object = requests;
        timer.peer = static_cast<std::int32_t>(count);
    }
    template <typename... Rest>
    static void note(Timer& timer, Request* request, Rest... /*rest*/) {
        note(timer, 1, request);
    }

    static void install() { time_calls<OfRequests>(ompi_request_functions.*Member); }
};

constexpr CallWord::State all = CallWord::requests;
constexpr CallWord::State any = CallWord::any_request;

template <CallWord::State State, auto Member>
using Polls = OfRequests<TimeKind::poll, State, Member>;

struct Test : Polls<all, &Table::req_test> {
    static bool found(Request* /*request*/, const int* done, ompi_status_public_t* /*status*/) {
        return *done != 0;
    }
};

struct TestAll : Polls<all, &Table::req_test_all> {
    static bool found(std::size_t /*count*/, Request* /*requests*/, const int* done,
                      ompi_status_public_t* /*statuses*/) {
        return *done != 0;
    }
};

struct TestAny : Polls<any, &Table::req_test_any> {
    static bool found(std::size_t /*count*/, Request* /*requests*/, int* /*index*/, const int* done,
                      ompi_status_public_t* /*status*/) {
        return *done != 0;
    }
};

struct TestSome : Polls<any, &Table::req_test_some> {
    static bool found(std::size_t /*count*/, Request* /*requests*/, const int* done,
                      int* /*indices*/, ompi_status_public_t* /*statuses*/) {
        return *done != 0;
    }
};

}  // namespace

void wrap_waits() {
    Table& table = ompi_request_functions;
    own_table = table;
    OfRequests<TimeKind::wait, all, &Table::req_wait>::install();
    OfRequests<TimeKind::wait, all, &Table::req_wait_all>::install();
    OfRequests<TimeKind::wait, any, &Table::req_wait_any>::install();
    OfRequests<TimeKind::wait, any, &Table::req_wait_some>::install();
    time_calls<Test>(table.req_test);
    time_calls<TestAll>(table.req_test_all);
    time_calls<TestAny>(table.req_test_any);
    time_calls<TestSome>(table.req_test_some);
}

void unwrap_waits() {
    if (own_table.req_wait != nullptr) ompi_request_functions = std::exchange(own_table, {});
}

}  // namespace peerscope
