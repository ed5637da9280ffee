#include "store/store.hpp"

#include <latch>
#include <random>

#include "cluster/leadership.hpp"
#include "model/lifecycle.hpp"
#include "store/migrations.hpp"
#include "support.hpp"

namespace space::store {
namespace {

// An empty database: PostgreSQL if SPACE_TEST_DATABASE_URL names one that may be wiped, else
// SQLite.
class EmptyDatabase {
 public:
  EmptyDatabase() {
    if (url_ != nullptr) open()->run_script("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
  }

  std::string location() const { return url_ == nullptr ? (folder_ / "db").string() : url_; }
  std::unique_ptr<Connection> open() const {
    return url_ == nullptr ? open_sqlite(location()) : open_postgres(url_);
  }

 private:
  const char* url_ = std::getenv("SPACE_TEST_DATABASE_URL");
  TempFolder folder_;
};

Org org_named(const std::string& name) { return {OrgId::generate(), name, name, now(), now()}; }

Task<> save_org(Store& store, std::string name, bool then_fail) {
  try {
    co_await store.write([&](Records& records) {
      records.orgs.save(org_named(name));
      if (then_fail) throw Error(Code::conflict, "changed my mind");
    });
    EXPECT_FALSE(then_fail);
  } catch (const Error& error) {
    EXPECT_TRUE(then_fail) << error.what();
  }
}

TEST(Store, AFailedWriteIsRolledBackWithoutTheRestOfItsBatch) {
  const EmptyDatabase database;
  run([&]() -> Task<> {
    Store store{database.location()};
    TaskGroup writers{co_await boost::asio::this_coro::executor};
    for (int i = 0; i < 100; ++i) writers.spawn("writer", save_org(store, cat(i), i % 2 == 1));
    co_await writers.until_below(1);
  });
  run([&]() -> Task<> {
    Store reopened{database.location()};
    const auto orgs = co_await reopened.read([](Records& records) { return records.orgs.list(); });
    EXPECT_EQ(orgs.size(), 50);
    for (const Org& org : orgs) EXPECT_EQ(std::stoi(org.name) % 2, 0);
  });
}

Task<> save_org_twice(Store& store, std::string name, std::vector<std::string>& refusals) {
  try {
    co_await store.write([&](Records& records) {
      records.settings.save(name, "saved");
      records.orgs.save(org_named(name));
      records.orgs.save(org_named(name));  // Fails, because slugs must be unique.
    });
  } catch (const Error& error) {
    refusals.emplace_back(error.what());
  }
}

TEST(Store, AStatementThatTheDatabaseRefusesFailsItsOwnWriteAlone) {
  const EmptyDatabase database;
  run([&]() -> Task<> {
    Store store{database.location()};
    std::vector<std::string> refusals;
    TaskGroup writers{co_await boost::asio::this_coro::executor};
    for (int i = 0; i < 20; ++i) {
      writers.spawn("writer", save_org(store, cat("good", i), false));
      writers.spawn("writer", save_org_twice(store, "bad", refusals));
    }
    co_await writers.until_below(1);
    EXPECT_THAT(refusals, testing::SizeIs(20));
    EXPECT_THAT(refusals, testing::Each(testing::HasSubstr("slug")));
    co_await store.read([](Records& records) {
      EXPECT_EQ(records.orgs.list().size(), 20);
      EXPECT_FALSE(records.settings.find("bad"));
    });
  });
}

TEST(Store, AWriteLargerThanThePipelineIsCommittedWhole) {
  const EmptyDatabase database;
  run([&]() -> Task<> {
    Store store{database.location()};
    co_await store.write([](Records& records) {
      for (int i = 0; i < 600; ++i) records.orgs.save(org_named(cat(i)));
    });
    co_await store.read([](Records& records) { EXPECT_EQ(records.orgs.list().size(), 600); });
  });
}

TEST(Store, ATransactionReadsWhatItHasWrittenDeletedAndUndone) {
  const EmptyDatabase database;
  const auto db = database.open();
  migrate(*db);
  db->begin(Connection::Access::write);
  Records records{*db};
  Org org = org_named("first");
  const auto name = [&] { return records.orgs.find(org.id).value_or(Org{}).name; };
  EXPECT_EQ(name(), "");
  records.orgs.save(org);
  EXPECT_EQ(name(), "first");
  db->post("SAVEPOINT job", {});
  db->post("UPDATE orgs SET name = 'second'", {});
  EXPECT_EQ(name(), "second");
  db->run("DELETE FROM orgs", {});
  EXPECT_EQ(name(), "");
  db->run_script("ROLLBACK TO job");
  EXPECT_EQ(name(), "first");
}

TEST(Store, RecordsOfTheFirstReleaseSurviveTheUpgrade) {
  const EmptyDatabase database;
  const auto connection = database.open();
  Connection& db = *connection;
  migrate(db, migrations().first(1));
  const Org org = org_named("org");
  db.run("INSERT INTO orgs VALUES (?1, 'org', 'org', 1, 1, NULL)", Row{org.id.str()});
  const SandboxId id = SandboxId::generate();
  db.run(
      "INSERT INTO sandboxes (id, org_id, spec, state, engine, created_at, updated_at) VALUES "
      R"((?1, ?2, '{"template_ref":"seed:latest"}', 'starting', 'qemu', 1, 1))",
      Row{id.str(), org.id.str()});
  db.run(
      "INSERT INTO operations (id, org_id, sandbox_id, ordinal, kind, state, attempts, origin, "
      "created_at, started_at, updated_at) VALUES "
      "(?1, ?2, ?3, 1, 'create_sandbox', 'running', 1, 'creating', 1, 1, 1)",
      Row{OperationId::generate().str(), org.id.str(), id.str()});

  migrate(db);
  Records records{db};
  const Sandbox sandbox = records.sandboxes.find(id).value();
  EXPECT_EQ(sandbox.spec.template_ref, "seed:latest");
  EXPECT_EQ(next_step(sandbox.state, records.operations.open_for(id), false, now()).step,
            Step::create);
  const SandboxRecords::Query starting{search_terms(SandboxFilter{.state = "starting"}),
                                       [](const Sandbox&) { return true; }};
  EXPECT_EQ(records.sandboxes.list(org.id, starting, {}, 10).size(), 1);
}

// Follows a listing from page to page.
std::vector<SandboxId> list_whole(Records& records, const OrgId& org,
                                  const SandboxRecords::Query& query, size_t page_size) {
  std::vector<SandboxId> ids;
  for (Position after;;) {
    const std::vector<Sandbox> page = records.sandboxes.list(org, query, after, page_size);
    for (const Sandbox& sandbox : page) ids.push_back(sandbox.id);
    if (page.size() < page_size) return ids;
    after = {page.back().created_at, page.back().id.str()};
  }
}

TEST(Store, AFilteredListingFindsWhatAScanWouldAfterAnyChanges) {
  using enum SandboxState;
  const EmptyDatabase database;
  const auto db = database.open();
  migrate(*db);
  db->begin(Connection::Access::write);
  Records records{*db};
  const std::array orgs{org_named("one"), org_named("two")};
  for (const Org& org : orgs) records.orgs.save(org);
  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must be repeatable.
  const auto pick = [&](const auto& choices) { return choices.at(random() % choices.size()); };
  const std::array states{starting, running, checkpointing, suspending, suspended, deleted};
  // "a" with "bc" must not be taken for "ab" with "c".
  const std::array<std::string, 2> keys{"a", "ab"};
  const std::array<json::value, 4> values{"c", "bc", 7, true};

  std::vector<Sandbox> all(300);
  for (size_t step = 0; step < 3 * all.size(); ++step) {
    Sandbox& sandbox = all[step % all.size()];
    if (step < all.size()) {
      sandbox.id = SandboxId::generate();
      sandbox.org_id = pick(orgs).id;
      sandbox.created_at = Time{static_cast<int64_t>(random() % 100) * 1us};
    }
    sandbox.state = pick(states);
    sandbox.spec.metadata = {{pick(keys), pick(values)}, {pick(keys), pick(values)}};
    if (step < all.size()) {
      records.sandboxes.add(sandbox);
    } else {
      records.sandboxes.save(sandbox);
    }
  }
  std::ranges::sort(all, {},
                    [](const Sandbox& each) { return std::tie(each.created_at, each.id); });

  size_t matched = 0;
  for (int round = 0; round < 100; ++round) {
    SandboxFilter filter;
    if (random() % 2 == 0) filter.state = public_name(pick(states));
    for (auto left = random() % 3; left > 0; --left)
      filter.metadata[pick(keys)] = metadata_text(pick(values));
    const SandboxRecords::Query query{
        search_terms(filter), std::bind_front(&SandboxFilter::matches, filter),
        Time{static_cast<int64_t>(random() % 20) * 1us}, random() % 2 == 0};
    std::vector<SandboxId> expected;
    for (const Sandbox& each : all) {
      if (each.org_id == orgs[0].id && each.state != deleted &&
          each.created_at >= query.created_since && filter.matches(each))
        expected.push_back(each.id);
    }
    if (!query.oldest_first) std::ranges::reverse(expected);
    EXPECT_EQ(list_whole(records, orgs[0].id, query, 1 + random() % 50), expected);
    matched += expected.size();
  }
  EXPECT_GT(matched, 1000);

  for (Sandbox& sandbox : all) {
    sandbox.state = deleted;
    records.sandboxes.save(sandbox);
  }
  EXPECT_THAT(db->run("SELECT term FROM sandbox_terms", {}), testing::IsEmpty());
}

Task<> hold_a_reader(Store& store, std::latch& started, std::latch& released) {
  co_await store.read([&](Records&) {
    started.count_down();
    released.wait();
  });
}

TEST(Store, ASlowReadHoldsUpNeitherOtherReadsNorWrites) {
  const EmptyDatabase database;
  run([&]() -> Task<> {
    Store store{database.location()};
    std::latch started{1};
    std::latch released{1};
    TaskGroup slow{co_await boost::asio::this_coro::executor};
    slow.spawn("slow", hold_a_reader(store, started, released));
    co_await offload([&] { started.wait(); });
    const auto find = [](Records& records) { return records.settings.find("name"); };
    for (const Sync sync : {Sync::later, Sync::now}) {
      const std::string value = new_uuid();
      co_await store.write(sync, [&](Records& records) { records.settings.save("name", value); });
      EXPECT_EQ(co_await store.look_up(find), value);
      EXPECT_EQ(co_await store.read(find), value);
    }
    released.count_down();
    co_await slow.until_below(1);
  });
}

TEST(Store, ADatabaseFromBeforeTheFirstReleaseIsRefused) {
  const EmptyDatabase database;
  const auto db = database.open();
  migrate(*db, std::array{Migration{5, "CREATE TABLE t (a BIGINT)"}});
  const Error error = error_of([&] { migrate(*db); });
  EXPECT_EQ(error.code(), Code::failed_precondition);
  EXPECT_THAT(error.what(), testing::HasSubstr("version 5, from before the first release"));
}

TEST(Store, SavedSandboxesCountTowardsTheirOrganisationsUsage) {
  const EmptyDatabase database;
  const OrgId org = OrgId::generate();
  run([&]() -> Task<> {
    Store store{database.location()};
    co_await store.write([&](Records& records) {
      using enum SandboxState;
      records.orgs.save(Org{org, "org", "org", now(), now()});
      for (const SandboxState state : {running, suspended, deleted})
        records.sandboxes.save({.id = SandboxId::generate(), .org_id = org, .state = state});
    });
    const ResourceUsage held =
        co_await store.read([&](Records& records) { return records.quotas.sandbox_usage(org); });
    const ResourceUsage expected{
        .sandboxes = 2, .vcpu = 1, .memory_mib = 512, .storage_mib = 20480};
    EXPECT_EQ(held, expected);
  });
}

Task<> increment(Store& store) {
  co_await store.write([](Records& records) {
    records.settings.save("count",
                          cat(std::stoi(records.settings.find("count").value_or("0")) + 1));
  });
}

TEST(Store, TheWritesOfSeveralServersRunOneAfterAnother) {
  const EmptyDatabase database;
  run([&]() -> Task<> {
    Store one{database.location()};
    Store other{database.location()};
    for (int i = 0; i < 50; ++i) co_await both(increment(one), increment(other));
    EXPECT_EQ(co_await one.read([](Records& records) { return records.settings.find("count"); }),
              "100");
  });
}

TEST(Store, ALeaderWhoHasBeenReplacedWritesNothing) {
  const EmptyDatabase database;
  run([&]() -> Task<> {
    Store store{database.location()};
    cluster::LeaderElection leadership{store};
    const int64_t term = co_await leadership.until_elected();
    Store leaders{database.location(), cluster::LeaderElection::guard(term)};
    co_await increment(leaders);
    co_await leadership.resign(term);
    EXPECT_GT(co_await leadership.until_elected(), term);
    EXPECT_THROW(co_await increment(leaders), Error);
    EXPECT_EQ(co_await store.read([](Records& records) { return records.settings.find("count"); }),
              "1");
  });
}

TEST(Store, TextThatIsNotUtf8FindsNothingAndNamesSortByTheirBytes) {
  const EmptyDatabase database;
  const auto db = database.open();
  migrate(*db);
  Records records{*db};
  const Org org = org_named("org");
  records.orgs.save(org);
  EXPECT_FALSE(records.orgs.find_by_slug(std::string{"org\0\xff", 5}));
  for (const char* name : {"ab", "a-c", "a_a"})
    records.templates.save(Template{.org_id = org.id, .name = name});
  std::string order;
  for (const Template& each : records.templates.list(org.id, "", 10)) order += each.name + ' ';
  EXPECT_EQ(order, "a-c a_a ab ");
}

TEST(Store, PurgeDropsOnlyWhatIsLongDeleted) {
  const EmptyDatabase database;
  const auto connection = database.open();
  Connection& db = *connection;
  migrate(db);
  Records records{db};
  const Org org = org_named("org");
  records.orgs.save(org);
  const auto add = [&](SandboxState state, Duration age) {
    const Sandbox sandbox{
        .id = SandboxId::generate(), .org_id = org.id, .state = state, .updated_at = now() - age};
    const Operation operation{
        .id = OperationId::generate(), .org_id = org.id, .sandbox_id = sandbox.id};
    records.sandboxes.save(sandbox);
    records.operations.save(operation);
    return operation.id;
  };
  const OperationId old = add(SandboxState::deleted, 2h);
  const OperationId recent = add(SandboxState::deleted, 0h);
  const OperationId alive = add(SandboxState::running, 2h);
  records.purge(now(), now() - 1h);
  EXPECT_FALSE(records.operations.find(old));
  EXPECT_TRUE(records.operations.find(recent));
  EXPECT_TRUE(records.operations.find(alive));
}

TEST(Store, MigrationsApplyOnceInOrderAndAllOrNothing) {
  const EmptyDatabase database;
  const auto connection = database.open();
  Connection& db = *connection;
  const std::array history{Migration{1, "CREATE TABLE t (a BIGINT); INSERT INTO t VALUES (1)"},
                           Migration{2, "UPDATE t SET a = a + 1"}, Migration{3, "nonsense"}};
  const auto value = [&] { return std::get<int64_t>(db.run("SELECT a FROM t", {}).at(0).at(0)); };
  migrate(db, std::span{history}.first(1));
  EXPECT_THROW(migrate(db, history), Error);
  EXPECT_EQ(value(), 1);
  migrate(db, std::span{history}.first(2));
  migrate(db, std::span{history}.first(2));
  EXPECT_EQ(value(), 2);
  EXPECT_EQ(error_of([&] { migrate(db, std::span{history}.first(1)); }).code(),
            Code::failed_precondition);
}

}  // namespace
}  // namespace space::store
