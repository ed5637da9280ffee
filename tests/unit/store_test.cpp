#include "store/store.hpp"

#include "model/lifecycle.hpp"
#include "store/migrations.hpp"
#include "support.hpp"

namespace space::store {
namespace {

Org org_named(const std::string& name) { return {OrgId::generate(), name, name, now(), now()}; }

Task<> save_org(Store& store, std::string name, bool then_fail) {
  try {
    co_await store.write([&](Records& records) {
      records.save(org_named(name));
      if (then_fail) throw Error(Code::conflict, "changed my mind");
    });
    EXPECT_FALSE(then_fail);
  } catch (const Error& error) {
    EXPECT_TRUE(then_fail) << error.what();
  }
}

TEST(Store, AFailedWriteLeavesNothingAndSparesItsBatch) {
  const TempFolder folder;
  run([&]() -> Task<> {
    Store store{folder / "db"};
    TaskGroup writers{co_await boost::asio::this_coro::executor};
    for (int i = 0; i < 100; ++i) writers.spawn("writer", save_org(store, cat(i), i % 2 == 1));
    co_await writers.until_below(1);
  });
  run([&]() -> Task<> {
    Store reopened{folder / "db"};
    const auto orgs = co_await reopened.read([](Records& records) { return records.orgs(); });
    EXPECT_EQ(orgs.size(), 50);
    for (const Org& org : orgs) EXPECT_EQ(std::stoi(org.name) % 2, 0);
  });
}

TEST(Store, RecordsOfTheFirstSchemaOpenWhole) {
  const TempFolder folder;
  Connection db{folder / "db"};
  migrate(db, migrations().first(1));
  const Org org = org_named("org");
  db.run("INSERT INTO orgs VALUES (?1, 'org', 'org', 1, 1)", Row{org.id.str()});
  const SandboxId id = SandboxId::generate();
  db.run(
      R"(INSERT INTO sandboxes VALUES (?1, ?2, '{"template_ref":"seed:latest"}', 'starting', 'qemu', NULL, NULL, 1, 1))",
      Row{id.str(), org.id.str()});
  db.run(
      "INSERT INTO operations VALUES (?1, ?2, ?3, 1, 'create_sandbox', 'running', 1, NULL, NULL, "
      "1, 1, NULL, 1)",
      Row{OperationId::generate().str(), org.id.str(), id.str()});

  migrate(db);
  Records records{db};
  const Sandbox sandbox = records.sandbox(id).value();
  EXPECT_EQ(sandbox.spec.template_ref, "seed:latest");
  EXPECT_EQ(next_step(sandbox.state, records.open_operations(id), false, now()).step, Step::create);
}

TEST(Store, PurgeDropsOnlyWhatIsLongDeleted) {
  const TempFolder folder;
  Connection db{folder / "db"};
  migrate(db);
  Records records{db};
  const Org org = org_named("org");
  records.save(org);
  const auto add = [&](SandboxState state, Duration age) {
    const Sandbox sandbox{
        .id = SandboxId::generate(), .org_id = org.id, .state = state, .updated_at = now() - age};
    const Operation operation{
        .id = OperationId::generate(), .org_id = org.id, .sandbox_id = sandbox.id};
    records.save(sandbox);
    records.save(operation);
    return operation.id;
  };
  const OperationId old = add(SandboxState::deleted, 2h);
  const OperationId recent = add(SandboxState::deleted, 0h);
  const OperationId alive = add(SandboxState::running, 2h);
  records.purge(now(), now() - 1h);
  EXPECT_FALSE(records.operation(old));
  EXPECT_TRUE(records.operation(recent));
  EXPECT_TRUE(records.operation(alive));
}

TEST(Migrations, ApplyOnceInOrderAndAllOrNothing) {
  const TempFolder folder;
  Connection db{folder / "db"};
  const std::array history{"CREATE TABLE t (a); INSERT INTO t VALUES (1)", "UPDATE t SET a = a + 1",
                           "nonsense"};
  const auto value = [&] { return std::get<int64_t>(db.run("SELECT a FROM t").at(0).at(0)); };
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
