/*
 * ordering.h
 *	  Finds the encoding of a sort operator and a collation.
 */
#ifndef GPUSORT_ORDERING_H
#define GPUSORT_ORDERING_H

#include "keys/column.h"

/* Unless the ordering is unencodable, sets what it determines of the column. */
extern KeyClass ordering_lookup(Oid sort_operator, Oid collation,
								ColumnEncoder *column);

#endif
