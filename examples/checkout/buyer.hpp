#pragma once

#include <functional>
#include <memory>

#include "examples/checkout/shop.hpp"
#include "halfmq/result.hpp"

namespace checkout {

// Places orders in the shop's mode. Thread-safe.
class Buyer {
 public:
  // True if the order was completed.
  using Done = std::function<void(halfmq::Result<bool>)>;

  [[nodiscard]] static std::unique_ptr<Buyer> of(const Shop& shop);
  virtual ~Buyer() = default;

  // Calls `done` once the order has finished in every service. Returns at once, unless blocks().
  virtual void buy(const Order& order, Done done) = 0;
  [[nodiscard]] virtual bool blocks() const = 0;
};

}  // namespace checkout
