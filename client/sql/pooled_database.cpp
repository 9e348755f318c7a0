#include "halfmq/pooled_database.hpp"

#include <atomic>
#include <map>
#include <mutex>

#include "client/connection/process_owner.hpp"

namespace halfmq {
namespace {

using Purpose = Database::Purpose;

// The idle connections of one process.
struct Shelf {
  static constexpr std::size_t kMaxPerPurpose = 64;
  using Connections = std::vector<std::unique_ptr<SqlConnection>>;

  std::unique_ptr<SqlConnection> take(Purpose purpose) {
    const std::lock_guard lock(mutex);
    Connections& waiting = connections[purpose];
    if (waiting.empty()) return nullptr;
    auto connection = std::move(waiting.back());
    waiting.pop_back();
    return connection;
  }

  void give_back(Purpose purpose, std::unique_ptr<SqlConnection> connection) {
    std::map<Purpose, Connections> closed_after_unlocking;
    const std::lock_guard lock(mutex);
    if (connection->discarded()) {
      // Whatever broke this connection, such as the server's restart, has probably broken the idle ones too.
      closed_after_unlocking.swap(connections);
    } else if (connections[purpose].size() < kMaxPerPurpose) {
      connections[purpose].push_back(std::move(connection));
    }
  }

  client::ProcessOwner owner;
  std::mutex mutex;
  std::map<Purpose, Connections> connections;
};

}  // namespace

// Shared with the connections on loan, which may outlive the database object. A forked child leaves its parent's shelf
// as it is, since closing a connection would end the parent's session.
struct PooledDatabase::Idle {
  Idle() = default;
  Idle(const Idle&) = delete;
  Idle& operator=(const Idle&) = delete;
  ~Idle() {
    if (latest.load()->owner.is_this_process()) delete latest.load();
  }

  Shelf& shelf() {
    Shelf* found = latest;
    if (found->owner.is_this_process()) return *found;
    auto own = std::make_unique<Shelf>();
    return latest.compare_exchange_strong(found, own.get()) ? *own.release() : *found;
  }

  std::atomic<Shelf*> latest = new Shelf;
};

PooledDatabase::PooledDatabase(DatabaseOptions options)
    : options_(std::move(options)), idle_(std::make_shared<Idle>()) {}

std::shared_ptr<SqlConnection> PooledDatabase::acquire(Purpose purpose) {
  Shelf& shelf = idle_->shelf();
  auto connection = shelf.take(purpose);
  if (!connection) {
    connection = connect(purpose);
    connection->set_dialect(dialect());
    for (const std::string& text : options_.setup) connection->run({text});
  }
  return {connection.release(), [idle = idle_, &shelf, purpose](SqlConnection* lent) {
            if (shelf.owner.is_this_process()) shelf.give_back(purpose, std::unique_ptr<SqlConnection>(lent));
          }};
}

}  // namespace halfmq
