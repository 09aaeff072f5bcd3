// What `rdma resource` asks: about one object by its number, or about all of a kind in a dump.
#pragma once

#include "emulator/kernel/nldev/request.h"

namespace urxe::kernel {

Result<> SummarizeResources(const run::HostState& host, const run::DeviceState& device,
                            NetlinkReply& reply);

Result<> GetContexts(const NldevRequest& request, NetlinkReply& reply);
Result<> GetPds(const NldevRequest& request, NetlinkReply& reply);
Result<> GetMrs(const NldevRequest& request, NetlinkReply& reply);
Result<> GetCqs(const NldevRequest& request, NetlinkReply& reply);
Result<> GetSrqs(const NldevRequest& request, NetlinkReply& reply);
Result<> GetQps(const NldevRequest& request, NetlinkReply& reply);
Result<> GetCmIds(const NldevRequest& request, NetlinkReply& reply);

// As with rxe, MRs have none, so this only lists them.
Result<> GetMrCounters(const NldevRequest& request, NetlinkReply& reply);

}  // namespace urxe::kernel
