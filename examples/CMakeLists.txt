# The documentation's C++ snippets are cut from these, and the tests run them.
foreach(name batch delay filter hook handle pipelined receive relay)
  halfmq_program(halfmq-example-${name} ${name}.cpp)
  target_link_libraries(halfmq-example-${name} PRIVATE halfmq::consumer halfmq::producer)
endforeach()

if(TARGET halfmq::sqlite)
  foreach(name driver saga)
    halfmq_program(halfmq-example-${name} ${name}.cpp)
    target_link_libraries(halfmq-example-${name} PRIVATE halfmq::producer halfmq::sqlite halfmq::workflow)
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
