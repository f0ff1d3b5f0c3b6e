// Squall's graph and loaders, for a model of your own.
//
// A function that is marked "Collective" must be called by every rank, in the same order, and by
// one thread at a time. Nodes are named by global ids: their places within a type, once the graph
// is partitioned. A relation is named "source,name,destination".
#pragma once

#include "squall/errors.h"
#include "squall/graph.h"
#include "squall/loader.h"
#include "squall/ranks.h"
#include "squall/rows.h"
