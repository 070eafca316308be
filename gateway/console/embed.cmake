# Writes the files of SITE to assets.inc, as pairs of a path and its content.
file(GLOB names RELATIVE ${SITE} ${SITE}/*)
file(WRITE assets.inc "")
foreach(name ${names})
  file(READ ${SITE}/${name} content)
  file(APPEND assets.inc "Asset{\"/${name}\", R\"waybill_asset(${content})waybill_asset\"sv},\n")
endforeach()
