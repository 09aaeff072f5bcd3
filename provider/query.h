#pragma once

#include <infiniband/verbs.h>

namespace urxe::provider {

int QueryDevice(ibv_context* context, const ibv_query_device_ex_input* input,
                ibv_device_attr_ex* attributes, size_t size);
int QueryRtValues(ibv_context* context, ibv_values_ex* values);
int QueryPort(ibv_context* context, uint8_t port, ibv_port_attr* attributes);

}  // namespace urxe::provider
