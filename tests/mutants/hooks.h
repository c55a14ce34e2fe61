/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the edits in rxe.bugs and rxe.traits may call. */
#ifndef KRPING_MUTANT_HOOKS_H
#define KRPING_MUTANT_HOOKS_H

#include "switch.h"

#include <linux/delay.h>
#include <rdma/ib_verbs.h>

struct rxe_cq;
struct rxe_dma_info;
struct rxe_mr;
struct rxe_mr_page;
struct rxe_qp;

/* dma.c */
struct device *borrow_dma_device(void);
struct page *follow_dma(struct rxe_mr *mr, u64 address);
struct page *follow_entry(struct rxe_mr *mr, const struct rxe_mr_page *entry);

/* events.c */
void raise_device_event(struct ib_device *device, enum ib_event_type type);
void raise_qp_event(struct ib_qp *qp, enum ib_event_type type);
void raise_srq_event(struct ib_srq *srq, enum ib_event_type type);

/* queues.c */
void widen_empty_sges(struct rxe_dma_info *list);
void spoil_unset_fields(struct ib_wc *wc);
void note_slot(struct rxe_qp *qp, struct ib_wc *wc);
void free_slots(struct rxe_cq *cq, const struct ib_wc *wc);
bool no_slot_is_free(struct rxe_qp *qp);

/* regions.c */
void use_up_mapping(struct rxe_mr *mr);
bool try_to_sleep(void);
u64 local_iova(const struct rxe_mr *mr, u64 address);
bool has_bad_key(struct rxe_qp *qp, const struct ib_send_wr *wr);

#endif
