# Joins web/ and d3 into one page, written as a C++ string literal to OUTPUT.
#
# The scripts are modules, so that they can be checked one by one. A page from a file cannot import
# any, so they become one, with main.js last.
file(GLOB modules ${WEB}/*.js)
list(REMOVE_ITEM modules ${WEB}/main.js)
set(SCRIPT "")
foreach(module ${modules} ${WEB}/main.js)
  file(READ ${module} text)
  string(REGEX REPLACE "\nimport [^;]*;" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  string(APPEND SCRIPT "${text}")
endforeach()
file(READ ${WEB}/page.css STYLE)
file(READ ${D3} D3)
file(READ ${WEB}/page.html page)
foreach(part STYLE SCRIPT D3)
  string(REPLACE "/*@${part}@*/" "${${part}}" page "${page}")
endforeach()
file(WRITE ${OUTPUT} "R\"oomtape(${page})oomtape\"\n")
