// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Where the drivers in the kernel deviate. Documentation/conformance.md explains each.

#include "krping/conform/case.hpp"

namespace krping::conform {
namespace {

constexpr const char* kAllowed = "to be refused, found that it succeeded";
constexpr const char* kOperationError = "found 'local QP operation error'";
constexpr const char* kFlushed = "found 'WR flushed'";

constexpr const char* kAnyDomain = "an invalidation does not compare protection domains";
constexpr const char* kAnyTag = "an invalidation ignores the key's low byte";
// "(a race)" tells `krping compare` that a fault shows only in some runs.
constexpr const char* kOvertaking = "a request completes as soon as TCP has it (a race)";
constexpr const char* kRegionsBounds = "a window has its region's bounds";
constexpr const char* kRunTwice = "a retry runs a finished REG_MR again";
constexpr const char* kNoEmptyReceive = "its library refuses a receive without SGEs";
constexpr const char* kWrongStatus = "it reports another status";

constexpr ExpectedFailure kTable[] = {
    {"rxe", "invalidate.local_other_domain", kAllowed, kAnyDomain},
    {"rxe", "invalidate.remote_other_domain", kAllowed, kAnyDomain},
    {"rxe", "rnr.registration", "completed with 'WR flushed'", kRunTwice},
    {"rxe", "rnr.registration", "no completion within", kRunTwice, true},
    {"rxe", "rnr.fenced", "no completion within", "a retried fence waits for the READs behind it", true},
    {"rxe", "errors.lkey_status.send", kOperationError, kWrongStatus},
    {"rxe", "errors.lkey_status.source", kOperationError, kWrongStatus},
    {"rxe", "errors.lkey_status.source", kFlushed, "the request that fails is reported as flushed"},
    {"rxe", "errors.too_long_status", kOperationError, kWrongStatus},
    {"rxe", "windows.type1.before.write", kAllowed, kRegionsBounds},
    {"rxe", "windows.type1.after.write", kAllowed, kRegionsBounds},
    {"rxe", "windows.type1.after.read", kAllowed, kRegionsBounds},
    {"rxe", "windows.type2.before.write", kAllowed, kRegionsBounds},
    {"rxe", "windows.type2.after.write", kAllowed, kRegionsBounds},
    {"rxe", "windows.type2.after.read", kAllowed, kRegionsBounds},
    {"rxe", "windows.type2.send_with_inv_flag.write", "IP_CSUM_OK", "it uses the kernel's flag"},

    {"siw", "data.empty.read", "READ of 0 bytes",
     "an empty READ that has to queue gets the last one's length (a race)"},
    {"siw", "sge.backwards.source", "data mismatch in the responder's",
     "an SGE is looked up from the last one's page on"},
    {"siw", "pages.sg_offset.write", "data mismatch in the responder's", "its page list ignores sg_offset"},
    {"siw", "data.empty.send", "post_recv returned EINVAL", kNoEmptyReceive, false, true},
    {"siw", "errors.too_long", "post_recv returned EINVAL", kNoEmptyReceive, false, true},
    {"siw", "order.fenced.read", "post_send returned EINVAL", "it refuses a fence on a READ"},
    {"siw", "order.completes_after_read.write", "a WRITE ahead of an earlier READ", kOvertaking},
    {"siw", "order.completes_after_read.send", "a SEND ahead of an earlier READ", kOvertaking},
    {"siw", "combined.inline_invalidation", "post_send returned EINVAL",
     "it refuses an inline SEND_WITH_INV"},
    {"siw", "combined.fences_both_ways", "no completion within",
     "a waiting request holds up READ responses (a race)", true},
    {"siw", "invalidate.local_stale_key.write", kAllowed, kAnyTag},
    {"siw", "invalidate.remote_stale_key.write", kAllowed, kAnyTag},
    {"siw", "invalidate.remote_dma_lkey", kAllowed, "a peer can invalidate the local DMA lkey"},
    {"siw", "errors.lkey_status.send", "found 'general error'", kWrongStatus},
    {"siw", "errors.lkey_status.source", kOperationError, kWrongStatus},
};

}  // namespace

std::span<const ExpectedFailure> expectedFailures() { return kTable; }

}  // namespace krping::conform
