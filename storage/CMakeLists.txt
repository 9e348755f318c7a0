halfmq_folders(storage .)
target_link_libraries(halfmq_storage PUBLIC Boost::headers PRIVATE fmt::fmt leveldb::leveldb PkgConfig::isal)
