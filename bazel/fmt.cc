// The part of fmt that is not in <fmt/core.h>. Debian has it only as a shared library, and with
// FMT_HEADER_ONLY every source that formats would spend seconds on compiling it again.
#include <fmt/format-inl.h>

// <fmt/format.h> leaves these to the library.
template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl<char>(locale_ref) -> char;
#if FMT_VERSION / 10000 == 10
template void fmt::detail::vformat_to(buffer<char>&, string_view, vformat_args<>::type, locale_ref);
#endif
