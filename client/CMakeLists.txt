halfmq_sdk(client
  admin.cpp admin_databases.cpp admin_messages.cpp admin_workflows.cpp call_table.cpp channel.cpp check_pool.cpp
  convert.cpp dedup_ids.cpp delivery.cpp link.cpp message.cpp process_owner.cpp result.cpp sender.cpp
  transaction_info.cpp workflow_calls.cpp workflow_info.cpp
  sql/attached_database.cpp sql/cleaner.cpp sql/database.cpp sql/local_transaction.cpp sql/lockstep.cpp sql/placeholders.cpp
  sql/pooled_database.cpp sql/schema.cpp sql/statements.cpp sql/transact.cpp sql/witnesses.cpp)
target_link_libraries(halfmq_client PRIVATE halfmq::net OpenSSL::Crypto)

add_subdirectory(adapters)
