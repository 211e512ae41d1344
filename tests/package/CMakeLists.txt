cmake_minimum_required(VERSION 3.16)
project(consumer C CXX)
enable_testing()

find_package(convolo 0.1 CONFIG REQUIRED)

function(add_consumer name source library)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${library})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_consumer(from_c consumer.c convolo::convolo)
add_consumer(from_cxx consumer.cc convolo::convolo)
add_consumer(static_from_c consumer.c convolo::static)
