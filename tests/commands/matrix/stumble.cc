// Takes the steps that its arguments name, and fails unless one is `pass`.
//   probe     registers memory on demand, which the run must lack
//   create    registers memory
//   overrun   posts one receive too many, and goes on to a later one
//   fail      resizes a CQ to nothing, which is refused
//   clean-up  frees a PD that is in use, which is refused
#include <span>
#include <string_view>

#include <infiniband/verbs.h>

int main(int argc, char** argv) {
  ibv_context* context = ibv_open_device(*ibv_get_device_list(nullptr));
  ibv_pd* pd = ibv_alloc_pd(context);
  ibv_cq* cq = ibv_create_cq(context, 1, nullptr, nullptr, 0);
  char byte = 0;
  ibv_reg_mr(pd, &byte, 1, 0);
  ibv_srq_init_attr one{.attr = {.max_wr = 1, .max_sge = 1}};
  ibv_srq* srq = ibv_create_srq(pd, &one);
  for (const std::string_view step : std::span(argv, argc).subspan(1)) {
    if (step == "probe") ibv_reg_mr(pd, &byte, 1, int{IBV_ACCESS_ON_DEMAND});
    if (step == "create") ibv_reg_mr(pd, &byte, 1, 0);
    if (step == "overrun") {
      ibv_recv_wr receive{};
      ibv_recv_wr* refused = nullptr;
      while (ibv_post_srq_recv(srq, &receive, &refused) == 0) continue;
      ibv_srq_attr two{.max_wr = 2};
      ibv_modify_srq(srq, &two, IBV_SRQ_MAX_WR);
      ibv_post_srq_recv(srq, &receive, &refused);
    }
    if (step == "fail") ibv_resize_cq(cq, 0);
    if (step == "clean-up") ibv_dealloc_pd(pd);
    if (step == "pass") return 0;
  }
  return 1;
}
