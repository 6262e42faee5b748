add_executable(app ../../app.cpp ../../compare_only.cpp)
target_link_libraries(app PRIVATE between)
