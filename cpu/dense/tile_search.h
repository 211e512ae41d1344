/* The search for a layer's Winograd or Fourier tiles, forward and for the weight gradient. A shape is a length of line
   and a count of taps on each axis. The search lists each axis's lines that save products, and ranks their combinations
   by the estimate of whoever uses it. */
#ifndef CVL_CPU_DENSE_TILE_SEARCH_H
#define CVL_CPU_DENSE_TILE_SEARCH_H

#include "core/algorithm.h"
#include "cpu/dense/tile_axis.h"

typedef struct cvl_tile_search cvl_tile_search;

/* One length of line on one axis. */
typedef struct cvl_tile_line {
    int taps;
    double products; /* over the whole axis, to compare it with other lengths; infinite if it is of no use */
} cvl_tile_line;

/* What forward tiles and a gradient's do differently. */
typedef struct cvl_tile_rules {
    cvl_tile_line (*best_line)(const cvl_tile_search *search, const cvl_axis *axis, int size);
    double leeway;        /* a line is kept if its products are below this many times those of every shorter one */
    double most_channels; /* of the input, over all folds; tiles with more cannot pay */
    bool dy_is_kernel;    /* so the transforms take a tile's outputs for taps, which decides their round-off */
    bool ties_go_outward; /* of shapes with equal estimates, those with longer lines on the outer axes come first */
    /* Sets the parameters that are not the shape's, and returns their time; infinite if there are none that serve. */
    double (*complete)(const cvl_tile_search *search, double magnification, cvl_parameters *parameters);
} cvl_tile_rules;

struct cvl_tile_search {
    const cvl_tile_rules *rules;
    const cvl_problem *problem;
    const cvl_constraints *constraints;
    bool fourier;
};

#define CVL_MOST_RANKED_TILINGS 12

typedef struct cvl_ranked_tiling {
    cvl_parameters parameters;
    double time;
} cvl_ranked_tiling;

/* The quickest first. */
typedef struct cvl_tile_ranking {
    int room, count;
    cvl_ranked_tiling best[CVL_MOST_RANKED_TILINGS];
} cvl_tile_ranking;

/* Keeps the tiling if its time is finite and among the best. */
void cvl_rank_tiling(cvl_tile_ranking *ranking, const cvl_parameters *parameters, double time);

/* The best `room` shapes. */
cvl_tile_ranking cvl_search_tiles(const cvl_tile_search *search, int room);

/* How much the shape in these parameters, which may be anything, magnifies round-off; 0 if it cannot be used. */
double cvl_check_tile_shape(const cvl_tile_search *search, const cvl_parameters *parameters);

#endif
