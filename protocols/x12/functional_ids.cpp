#include "protocols/x12/internal.hpp"

namespace waybill::x12 {

std::string_view get_functional_id(std::string_view type) {
  constexpr std::string_view table =
      "180=AN 204=SM 210=IM 211=BL 212=TM 214=QM 240=MZ 270=HS 271=HB 275=PI 276=HR 277=HN 278=HI 300=RO "
      "301=RO "
      "304=SO 310=IO 315=QO 322=SO 404=SR 410=IR 753=RF 754=RG 810=IN 811=CI 812=CD 816=OR 820=RA 821=FR "
      "822=AA "
      "823=LB 824=AG 830=PS 832=SC 834=BE 835=HP 837=HC 840=RQ 843=RR 844=CF 845=PA 846=IB 849=CF 850=PO "
      "852=PD "
      "853=RI 855=PR 856=SH 857=BS 860=PC 861=RC 862=SS 863=RT 864=TX 865=CA 866=SQ 867=PT 869=RS 870=RS "
      "875=OG "
      "876=OG 879=QG 880=GP 888=QG 889=QG 894=DX 895=DX 940=OW 943=AR 944=RE 945=SW 947=AW 990=GF 997=FA "
      "999=FA";
  for (const auto entry : split(table, ' ')) {
    if (entry.substr(0, 3) == type) return entry.substr(4);
  }
  return {};
}

bool is_hipaa(std::string_view group_version) {
  return group_version.size() > 7 && group_version[6] == 'X' && group_version >= "005010";
}

}  // namespace waybill::x12
