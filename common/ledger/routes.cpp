#include "common/ledger/routes.h"

namespace peerscope {
namespace {

// With buckets this sparse, more than 9 in 10 routes are found at the first probe.
constexpr std::size_t buckets_per_route = 8;
constexpr std::size_t fewest_buckets = 1024;

}  // namespace

RouteTable::~RouteTable() {
    for (Route* route : routes_) destroy(route);
}

Route* RouteTable::add(const RouteKey& key) {
    // A freed communicator's address soon comes back, and its old routes would pile up in a chain.
    Route* old = index().first_probe(key);
    if (old != &no_route && old->object.load(std::memory_order_relaxed) == nullptr) {
        old->object.store(key.object, std::memory_order_relaxed);
        old->call = key.call;
        old->peer = key.peer;
        return old;
    }
    if (routes_.size() * buckets_per_route >= buckets_.size() && !rebuild()) return nullptr;
    if (!routes_.reserve(routes_.size() + 1)) return nullptr;
    auto* route = create<Route>();
    if (route == nullptr) return nullptr;
    route->object.store(key.object, std::memory_order_relaxed);
    route->call = key.call;
    route->peer = key.peer;
    routes_.push_back(route);
    link(route);
    return route;
}

void RouteTable::link(Route* route) {
    const RouteKey key{route->object.load(std::memory_order_relaxed), route->call, route->peer};
    route->next = std::exchange(buckets_[index().bucket_of(key)], route);
}

bool RouteTable::rebuild() {
    const auto dropped = [](const Route* route) {
        return route->object.load(std::memory_order_relaxed) == nullptr;
    };
    const auto live = routes_.size() - std::count_if(routes_.begin(), routes_.end(), dropped);
    std::size_t count = fewest_buckets;
    while (count < 2 * live * buckets_per_route) count *= 2;
    if (!buckets_.resize(count)) return false;
    std::fill(buckets_.begin(), buckets_.end(), &no_route);
    routes_.erase_if([&](Route* route) {
        if (!dropped(route)) return false;
        destroy(route);
        return true;
    });
    for (Route* route : routes_) link(route);
    return true;
}

}  // namespace peerscope
