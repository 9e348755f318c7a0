halfmq_library(storage
  data_directory.cpp leveldb_index.cpp log.cpp log_format.cpp log_reader.cpp log_recovery.cpp log_survey.cpp log_tail.cpp
  log_writer.cpp named_rows.cpp pages.cpp position.cpp posix_directory.cpp segment_reader.cpp)
target_link_libraries(halfmq_storage PUBLIC Boost::headers PRIVATE fmt::fmt leveldb::leveldb PkgConfig::isal)
