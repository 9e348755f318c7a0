halfmq_program(halfmq
  backup.cpp cluster.cpp consume.cpp database.cpp dead_letter.cpp describe.cpp group.cpp line_writer.cpp main.cpp
  message.cpp output.cpp restores.cpp send.cpp syntax_messaging.cpp syntax_operating.cpp topic.cpp txn.cpp workflow.cpp)
target_link_libraries(halfmq PRIVATE
  halfmq::backup halfmq::consumer halfmq::flags halfmq::listing halfmq::producer halfmq::proto Boost::json fmt::fmt)
