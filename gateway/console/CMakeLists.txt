waybill_library(console USES interfaces)

find_program(WAYBILL_NPM npm REQUIRED)
find_program(WAYBILL_ESBUILD esbuild REQUIRED)
set(here ${CMAKE_CURRENT_SOURCE_DIR})
file(GLOB_RECURSE web CONFIGURE_DEPENDS web/*)

add_custom_command(
  OUTPUT node_modules/.package-lock.json
  COMMAND ${CMAKE_COMMAND} -E copy ${here}/package.json ${here}/package-lock.json .
  COMMAND ${WAYBILL_NPM} ci --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error
  DEPENDS package.json package-lock.json
  COMMENT "Fetching Preact")
add_custom_command(
  OUTPUT assets.inc
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${CMAKE_CURRENT_BINARY_DIR}/node_modules ${here}/bundle
          ${CMAKE_CURRENT_BINARY_DIR}/site
  COMMAND ${CMAKE_COMMAND} -DSITE=${CMAKE_CURRENT_BINARY_DIR}/site -P ${here}/embed.cmake
  DEPENDS ${web} bundle embed.cmake tsconfig.json node_modules/.package-lock.json
  COMMENT "Bundling the console")
add_custom_target(console_assets DEPENDS assets.inc)
add_dependencies(waybill_console console_assets)
target_include_directories(waybill_console PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
