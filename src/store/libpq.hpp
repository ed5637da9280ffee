#pragma once

#include <postgresql/libpq-fe.h>

#include "base/library.hpp"

namespace space::store {

// PostgreSQL's client library. It is loaded on first use, so that an installation on SQLite does
// not need it.
struct Libpq : SharedLibrary {
  Libpq() : SharedLibrary("libpq.so.5", "--database-url needs libpq.so.5: install libpq5") {}

  SPACE_FROM_LIBRARY(parse_url, PQconninfoParse);
  SPACE_FROM_LIBRARY(free_url, PQconninfoFree);
  SPACE_FROM_LIBRARY(connect, PQconnectdbParams);
  SPACE_FROM_LIBRARY(finish, PQfinish);
  SPACE_FROM_LIBRARY(status, PQstatus);
  SPACE_FROM_LIBRARY(transaction_status, PQtransactionStatus);
  SPACE_FROM_LIBRARY(error_message, PQerrorMessage);
  SPACE_FROM_LIBRARY(set_notice_processor, PQsetNoticeProcessor);
  SPACE_FROM_LIBRARY(exec, PQexec);
  SPACE_FROM_LIBRARY(prepare, PQprepare);
  SPACE_FROM_LIBRARY(enter_pipeline, PQenterPipelineMode);
  SPACE_FROM_LIBRARY(send_prepared, PQsendQueryPrepared);
  SPACE_FROM_LIBRARY(sync_pipeline, PQpipelineSync);
  SPACE_FROM_LIBRARY(next_result, PQgetResult);
  SPACE_FROM_LIBRARY(exit_pipeline, PQexitPipelineMode);
  SPACE_FROM_LIBRARY(result_status, PQresultStatus);
  SPACE_FROM_LIBRARY(error_field, PQresultErrorField);
  SPACE_FROM_LIBRARY(rows, PQntuples);
  SPACE_FROM_LIBRARY(columns, PQnfields);
  SPACE_FROM_LIBRARY(type, PQftype);
  SPACE_FROM_LIBRARY(is_null, PQgetisnull);
  SPACE_FROM_LIBRARY(value, PQgetvalue);
  SPACE_FROM_LIBRARY(clear, PQclear);
  SPACE_FROM_LIBRARY(socket, PQsocket);
  SPACE_FROM_LIBRARY(backend_pid, PQbackendPID);
  SPACE_FROM_LIBRARY(consume_input, PQconsumeInput);
  SPACE_FROM_LIBRARY(notifies, PQnotifies);
  SPACE_FROM_LIBRARY(free, PQfreemem);
};

inline const Libpq& libpq() {
  static const Libpq loaded;
  return loaded;
}

}  // namespace space::store
