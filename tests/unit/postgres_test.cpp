// Loses the connection to a real PostgreSQL while pipelined writes are pending. These tests wipe
// the database in SPACE_TEST_DATABASE_URL, and are skipped without one.
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <latch>

#include "base/socket.hpp"
#include "store/store.hpp"
#include "support.hpp"

namespace space::store {
namespace {

class PostgresStore : public testing::Test {
 protected:
  void SetUp() override {
    const char* given = std::getenv("SPACE_TEST_DATABASE_URL");
    if (given == nullptr) GTEST_SKIP() << "SPACE_TEST_DATABASE_URL is not set";
    url = given;
    observer = open_postgres(url);
    observer->run_script("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
  }

  std::string text_from(const std::string& sql) const {
    return std::get<std::string>(observer->run(sql, {}).at(0).at(0));
  }

  std::string url;
  std::unique_ptr<Connection> observer;
};

enum class Towards : uint8_t { server, client };

// Relays TCP connections, and can cut one after a given number of bytes.
class CuttingRelay {
 public:
  explicit CuttingRelay(const Address& server) : server_(server) {}

  uint16_t port() const { return listener_.address().port(); }
  Task<> serve() {
    return serve_connections(listener_, 64,
                             [this](Stream client) { return join(std::move(client)); });
  }
  void cut_after(size_t bytes, Towards direction) {
    left_ = bytes;
    direction_ = direction;
  }
  // Returns whether the cut has happened, and calls it off if not.
  bool has_cut() { return !std::exchange(left_, std::nullopt).has_value(); }

 private:
  Task<> join(Stream client) {
    Stream server = co_await connect(server_);
    co_await race(copy(client, server, Towards::server), copy(server, client, Towards::client));
  }

  Task<> copy(Stream& from, Stream& to, Towards direction) {
    set_socket_flag(to.fd(), IPPROTO_TCP, TCP_NODELAY);
    std::array<char, 4096> buffer{};
    while (const size_t count = co_await from.read_some(buffer)) {
      const bool is_counted = left_ && direction == direction_;
      if (is_counted && *left_ < count) {
        const size_t last = *std::exchange(left_, std::nullopt);
        // Every other cut is a reset, and the rest are orderly.
        set_reset_on_close(to.fd(), last % 2 == 1);
        co_await to.write({buffer.data(), last});
        co_return;
      }
      if (is_counted) *left_ -= count;
      co_await to.write({buffer.data(), count});
    }
  }

  Address server_;
  Listener listener_{Address::of_ip("127.0.0.1", 0)};
  std::optional<size_t> left_;
  Towards direction_ = Towards::server;
};

// Two of the three statements are still pending when a query sends them, and one when the job ends.
void save_three(Records& records, const std::string& value) {
  records.settings.save("a", value);
  records.settings.save("b", value);
  EXPECT_EQ(records.settings.find("a"), value);
  records.settings.save("c", value);
}

Task<std::string> the_three(Store& store) {
  return store.read([](Records& records) {
    return cat(records.settings.find("a").value(), ' ', records.settings.find("b").value(), ' ',
               records.settings.find("c").value());
  });
}

// Returns whether the write was acknowledged. If not, its error must invite a retry.
Task<bool> is_acknowledged(Store& store, Store::Job job) {
  try {
    co_await store.write(std::move(job));
    co_return true;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Code::unavailable) << error.what();
    EXPECT_TRUE(error.has_reason("database_unavailable")) << error.what();
    EXPECT_THAT(error.what(), testing::ContainsRegex("connection|could not (send|receive) data"));
    co_return false;
  }
}

Task<> cut_everywhere(Store& store, CuttingRelay& relay, Towards direction) {
  const Store::Job save_old = [](Records& records) { save_three(records, "old"); };
  const Store::Job save_new = [](Records& records) { save_three(records, "new"); };
  int failures = 0;
  for (size_t bytes = 0;; bytes += 11) {
    SCOPED_TRACE(cat("cut after ", bytes, " bytes"));
    co_await store.write(save_old);  // The first write after a cut must succeed.
    relay.cut_after(bytes, direction);
    const bool is_saved = co_await is_acknowledged(store, save_new);
    if (!relay.has_cut()) break;
    // A write whose COMMIT has arrived takes effect even if its answer is lost.
    const std::string found = co_await the_three(store);
    EXPECT_TRUE(found == "new new new" || (!is_saved && found == "old old old")) << found;
    failures += is_saved ? 0 : 1;
  }
  EXPECT_GT(failures, 5);
}

Task<> cut_in_both_directions(std::string url, CuttingRelay& relay) {
  const std::string relayed = cat(url, url.find('?') == std::string::npos ? '?' : '&',
                                  "host=127.0.0.1&port=", relay.port());
  const auto open = [&] { return std::make_unique<Store>(relayed); };
  const std::unique_ptr<Store> store = co_await offload(open);
  co_await cut_everywhere(*store, relay, Towards::server);
  co_await cut_everywhere(*store, relay, Towards::client);
}

TEST_F(PostgresStore, AWriteIsWholeOrAbsentWhereverItsConnectionIsCut) {
  const auto port = parse_number<uint16_t>(text_from("SELECT inet_server_port()::text"));
  const Address server = Address::of_ip(text_from("SELECT host(inet_server_addr())"), port.value());
  run([&]() -> Task<> {
    CuttingRelay relay{server};
    co_await race(relay.serve(), cut_in_both_directions(url, relay));
  });
}

// The trigger ends the server's process in the middle of a pipeline, as a shutdown would.
TEST_F(PostgresStore, AServerThatQuitsInAPipelineFailsTheWriteAndFreesTheLock) {
  run([&]() -> Task<> {
    Store store{url};
    observer->run_script(R"(
      CREATE FUNCTION quit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF NEW::text LIKE '%fatal%' THEN PERFORM pg_terminate_backend(pg_backend_pid()); END IF;
        RETURN NEW;
      END $$;
      CREATE TRIGGER quit BEFORE INSERT ON settings FOR EACH ROW EXECUTE FUNCTION quit())");
    // The write is longer than one pipeline, which has 256 statements.
    for (const int fatal : {0, 1, 254, 255, 256, 299}) {
      SCOPED_TRACE(fatal);
      co_await store.write([](Records& records) { save_three(records, "old"); });
      const Store::Job job = [fatal](Records& records) {
        for (int i = 0; i < 300; ++i) records.settings.save("a", i == fatal ? "fatal" : "new");
      };
      EXPECT_FALSE(co_await is_acknowledged(store, job));
      EXPECT_EQ(co_await the_three(store), "old old old");
    }
  });
}

Task<> count_acknowledged(Store& store, Store::Job job, int& count) {
  if (co_await is_acknowledged(store, std::move(job))) ++count;
}

// A job may catch an error, and throw one of its own. That one must not reach the other jobs, whose
// callers would take it for a final answer.
TEST_F(PostgresStore, EveryWriteOfABatchLearnsThatTheConnectionWasLost) {
  const auto end_the_writer = [&] {
    observer->run(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE locktype = 'advisory' AND "
        "database = (SELECT oid FROM pg_database WHERE datname = current_database())",
        {});
  };
  const Store::Job innocent = [](Records& records) { save_three(records, "new"); };
  const Store::Job unlucky = [&](Records& records) {
    records.settings.save("a", "pending");
    end_the_writer();
    try {
      records.settings.find("b");
    } catch (const Error&) {
      throw Error(Code::conflict, "an error of the job's own");
    }
  };
  run([&]() -> Task<> {
    Store store{url};
    std::latch started{1};
    std::latch queued{1};
    const Store::Job first = [&](Records& records) {
      save_three(records, "old");
      started.count_down();
      queued.wait();
    };
    int acknowledged = 0;
    TaskGroup writers{co_await boost::asio::this_coro::executor};
    // While the first write runs, the others gather into one batch.
    writers.spawn("first", count_acknowledged(store, first, acknowledged));
    co_await offload([&] { started.wait(); });
    for (const Store::Job& job : {innocent, unlucky, innocent})
      writers.spawn("later", count_acknowledged(store, job, acknowledged));
    while (store.writes_waiting() < 3) co_await yield();
    queued.count_down();
    co_await writers.until_below(1);
    EXPECT_EQ(acknowledged, 1);
    EXPECT_EQ(co_await the_three(store), "old old old");
    co_await store.write(innocent);
  });
}

}  // namespace
}  // namespace space::store
