// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Where the simulated device can be made to differ from its plainest self, as some real driver does.
#pragma once

#include "krping/base/types.hpp"

namespace krping::fake {

// What the verbs allow, or do not forbid. Every device here also lets map_mr_sg sleep, takes a mapping for
// one registration, leaves stale values in a completion's undefined fields, and frees a slot only when it is
// polled.
struct Habits {
  bool grantsLessInline = false;  // where others refuse the QP
  bool emptyReceiveSgeIs2GiB = false;
  bool emptySendSgeIs2GiB = false;
  bool lkeyKeepsMappedAddress = false;
  bool checksKeysAtThePost = false;
  bool srqsOnlyForUserSpace = false;
  bool lacksUc = false;
  bool lacksUd = false;
  bool hasNoKernelVerbs = false;
  u32 leastSendDepth = 0;
};

// What they forbid.
struct Defects {
  bool localInvalidationIgnoresTag = false;
  bool refusesLocalInvalidation = false;
  bool badRemoteInvalidationIsPlainSend = false;
  bool registersValidRegions = false;
  bool changesKeysAtThePost = false;
  bool alwaysGrantsLocalWrite = false;
  bool rkeyZeroOpensAll = false;
  bool ignoresSgOffset = false;
  bool mapsOnlyAlignedSgOffsets = false;
  bool allocatesNoWindows = false;
  bool inlineCarriesNothing = false;
  bool fetchesHaveNoLength = false;
  bool readNeedsOneSge = false;
  bool dropsRdmaFences = false;
  bool losesSolicitedReceives = false;
  bool rnrExhaustionIsFlush = false;
  bool overfillsReceiveQueue = false;
  bool flushesNoLatePosts = false;
  bool actsOnDuplicates = false;
};

}  // namespace krping::fake
