# Turns the C++ blocks of a Markdown page into programs and test cases.
#
#   ```cpp with `int main(`   a whole program, which has to exit with 0
#   ```cpp server             a whole program that runs in the background during the next one
#   ```cpp declarations       goes at namespace scope
#   ```cpp                    statements; a page's blocks run in order, each inside the scope of the one before
#   ```cpp sketch             not compiled
#   <!-- cpp ... -->          like ```cpp, for set-up that the reader need not see
#
# A comment `// prints: TEXT` has to come true, and the port 52345 is replaced by a free one.

function(write_if_changed name content)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(WRITE ${path}.new "${content}")
  file(COPY_FILE ${path}.new ${path} ONLY_IF_DIFFERENT)
endfunction()

# Moves all of `rest` up to the end of `marker` out of it, leaves what preceded the marker in `taken`, and counts lines.
function(take_until marker)
  string(FIND "${rest}" "${marker}" at)
  if(at EQUAL -1)
    message(FATAL_ERROR "${page}:${line}: this block is never closed")
  endif()
  string(SUBSTRING "${rest}" 0 ${at} taken)
  string(REGEX REPLACE "[^\n]+" "" newlines "${taken}${marker}")
  string(LENGTH "${newlines}" lines)
  math(EXPR line "${line} + ${lines}")
  string(LENGTH "${taken}${marker}" length)
  string(SUBSTRING "${rest}" ${length} -1 rest)
  return(PROPAGATE rest taken line)
endfunction()

# Appends to `prints` a C++ string for each `// prints:` comment of `code`.
function(collect_prints code)
  while(code MATCHES "// prints: ([^\n]*)(.*)")
    string(APPEND prints "R\"text(${CMAKE_MATCH_1})text\", ")
    set(code "${CMAKE_MATCH_2}")
  endwhile()
  return(PROPAGATE prints)
endfunction()

# Appends to `includes`, `fragments`, `dispatch` and `cases`, and calls example_program for each whole program.
function(extract_examples page)
  cmake_path(GET page STEM title)
  string(MAKE_C_IDENTIFIER "${title}" id)
  file(READ ${page} rest)
  set(line 1)
  while(rest MATCHES "\n(```|<!-- )cpp ?([a-z]*)\n")
    set(kind "${CMAKE_MATCH_2}")
    string(REPLACE "<!-- " "-->" closing "${CMAKE_MATCH_1}")
    take_until("${CMAKE_MATCH_0}")
    set(start ${line})
    take_until("\n${closing}")
    string(REPLACE ":52345\"" ":\" + std::to_string(52345)" code "#line ${start} \"${page}\"\n${taken}\n")
    string(REPLACE "52345" "examplePort()" code "${code}")

    if(kind STREQUAL "sketch")
      continue()
    elseif(code MATCHES "int main\\(")
      set(name example_${id}_${start})
      example_program(${name} "#include \"port.hpp\"\n${code}")
      if(kind STREQUAL "server")
        set(server ${name})
        continue()
      endif()
      block(PROPAGATE cases)
        set(prints "")
        collect_prints("${taken}")
        string(APPEND cases "TEST_CASE(\"the program at ${title}.md:${start} works\") {
  runExample(\"${server}\", \"${name}\", \"\", {${prints}});\n}\n")
      endblock()
      set(server "")
      continue()
    endif()

    string(REGEX MATCHALL "#include [^\n]*\n" found "${code}")
    string(APPEND includes ${found})
    string(REGEX REPLACE "#include [^\n]*" "" code "${code}")
    collect_prints("${taken}")
    if(kind STREQUAL "declarations")
      string(APPEND declarations "${code}")
    else()
      string(APPEND statements "{\n${code}")
      string(APPEND braces "}")
    endif()
  endwhile()

  if(declarations OR statements)
    string(APPEND fragments "namespace page_${id} {\n${declarations}void run() {\n${statements}${braces}}\n}\n")
  endif()
  if(statements)
    string(APPEND dispatch "  if (std::string(argv[1]) == \"${id}\") return page_${id}::run(), 0;\n")
    string(APPEND cases "TEST_CASE(\"the examples of ${title}.md work\") {
  runExample(\"\", \"example_fragments\", \"${id}\", {${prints}});\n}\n")
  endif()
  return(PROPAGATE includes fragments dispatch cases)
endfunction()
