// This builds a library that has only a name. See CMakeLists.txt.
