# The documentation's C++ snippets are cut from these, and the tests run them.
foreach(name batch delay event_loop filter handle health hook pipelined receive relay)
  halfmq_program(halfmq-example-${name} ${name}.cpp)
  target_link_libraries(halfmq-example-${name} PRIVATE halfmq::consumer halfmq::producer)
endforeach()
target_link_libraries(halfmq-example-event_loop PRIVATE Boost::headers)

pkg_check_modules(pqxx IMPORTED_TARGET libpqxx)
if(TARGET halfmq::postgresql AND pqxx_FOUND)
  halfmq_program(halfmq-example-pqxx pqxx.cpp)
  target_link_libraries(halfmq-example-pqxx PRIVATE halfmq::postgresql halfmq::producer PkgConfig::pqxx)
endif()

if(TARGET halfmq::sqlite)
  foreach(name conformance driver payments saga sql)
    halfmq_program(halfmq-example-${name} ${name}.cpp)
    target_link_libraries(halfmq-example-${name} PRIVATE
      halfmq::consumer halfmq::producer halfmq::sqlite halfmq::testing halfmq::workflow)
  endforeach()
  halfmq_program(halfmq-example-tutorial tutorial/tutorial.cpp)
  target_link_libraries(halfmq-example-tutorial PRIVATE halfmq::consumer halfmq::producer halfmq::sqlite)
endif()

halfmq_program(halfmq-reserve reserve/main.cpp reserve/reservations.cpp)
target_link_libraries(halfmq-reserve PRIVATE halfmq::consumer halfmq::databases halfmq::flags halfmq::producer fmt::fmt)

halfmq_program(halfmq-shop shop/audit.cpp shop/main.cpp shop/orders.cpp shop/stock.cpp)
target_link_libraries(halfmq-shop PRIVATE halfmq::consumer halfmq::databases halfmq::flags halfmq::producer)

# halfmq-bench places its orders with this too.
halfmq_library(checkout checkout/business.cpp checkout/buyer.cpp checkout/rpc.cpp checkout/services.cpp checkout/shop.cpp)
target_link_libraries(halfmq_checkout PUBLIC halfmq::consumer halfmq::databases halfmq::producer halfmq::workflow)
halfmq_program(halfmq-checkout checkout/main.cpp)
target_link_libraries(halfmq-checkout PRIVATE halfmq::checkout halfmq::flags)

# The examples are compiled with the warning that the rest of the project turns off, since an application may have it on.
get_directory_property(examples BUILDSYSTEM_TARGETS)
list(FILTER examples INCLUDE REGEX "example|shop")
foreach(example ${examples})
  set_property(TARGET ${example} PROPERTY HALFMQ_AS_APPLICATION ON)
endforeach()
