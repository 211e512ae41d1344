/* Times both families over kernel sizes, and draws them as SVG on logarithmic axes. */
#include "cli/report_crossover.h"

#include <inttypes.h>
#include <math.h>

#define SECONDS_PER_POINT 0.15

enum { WIDTH = 460, HEIGHT = 290, LEFT = 62, RIGHT = 405, TOP = 12, BOTTOM = 245 };

static const char *const families[] = {"direct", "fft"}, *const family_titles[] = {"direct", "FFT"};

static double measure_point(const cli_sweep *sweep, int point, const convolo_options *options) {
    const int64_t size[] = {sweep->side, sweep->side}, taps[] = {sweep->taps[point], sweep->taps[point]};
    convolo_problem *problem = NULL;
    convolo_report *report = NULL;
    double seconds = 0;
    if (convolo_problem_create(&problem, CONVOLO_F32, sweep->rank, size, taps) == CONVOLO_OK &&
        convolo_problem_set_padding(problem, 1, &(convolo_padding){CONVOLO_PAD_SAME}) == CONVOLO_OK &&
        convolo_report_create(&report, problem, options, 0) == CONVOLO_OK)
        seconds = convolo_report_candidate(report, 0, 0)->seconds;
    convolo_report_destroy(report);
    convolo_problem_destroy(problem);
    return seconds;
}

void cli_measure_sweeps(cli_sweep sweeps[CLI_SWEEPS], const convolo_options *given) {
    sweeps[0] = (cli_sweep){"A signal of 262,144 samples", 1, 262144, {3, 7, 15, 31, 63, 127, 255, 1023}};
    sweeps[1] = (cli_sweep){"An image of 512 &times; 512", 2, 512, {3, 5, 7, 9, 13, 19, 27, 41}};
    convolo_options options = *given;
    options.effort = CONVOLO_MEASURE;
    options.time_limit = given->time_limit > 0 ? fmin(given->time_limit, SECONDS_PER_POINT) : SECONDS_PER_POINT;
    options.direct_only = 0;
    if (convolo_tuning_create(&options.tuning) != CONVOLO_OK)
        return;
    for (cli_sweep *sweep = sweeps; sweep < sweeps + CLI_SWEEPS; sweep++)
        for (int point = 0; point < CLI_SWEEP_POINTS; point++)
            for (int family = 0; family < 2; family++) {
                options.algorithm = families[family];
                sweep->seconds[family][point] = measure_point(sweep, point, &options);
            }
    convolo_tuning_destroy(options.tuning);
}

typedef struct chart {
    const cli_sweep *sweep;
    int lowest, highest; /* powers of ten, in seconds */
} chart;

static double x_of(const chart *c, int point) {
    const int64_t *taps = c->sweep->taps;
    return LEFT + (RIGHT - LEFT) * log((double)taps[point] / (double)taps[0]) /
                      log((double)taps[CLI_SWEEP_POINTS - 1] / (double)taps[0]);
}

static double y_of(const chart *c, double seconds) {
    return BOTTOM - (BOTTOM - TOP) * (log10(seconds) - c->lowest) / (c->highest - c->lowest);
}

static void draw_axes(FILE *to, const chart *c) {
    for (int power = c->lowest; power <= c->highest; power++) {
        double y = y_of(c, pow(10, power));
        fprintf(to, "<path class=\"grid\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
                LEFT, y, RIGHT, LEFT - 10, y + 4, cli_format_seconds(pow(10, power)).text);
    }
    for (int point = 0; point < CLI_SWEEP_POINTS; point++)
        fprintf(to, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%" PRId64 "</text>\n", x_of(c, point),
                BOTTOM + 18, c->sweep->taps[point]);
    fprintf(to, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">kernel size (taps%s)</text>\n", (LEFT + RIGHT) / 2,
            HEIGHT - 6, c->sweep->rank > 1 ? " on each axis" : "");
}

static void draw_family(FILE *to, const chart *c, int family) {
    const double *seconds = c->sweep->seconds[family];
    int last = -1;
    fprintf(to, "<g class=\"%s\"><polyline points=\"", families[family]);
    for (int point = 0; point < CLI_SWEEP_POINTS; point++)
        if (seconds[point] > 0)
            fprintf(to, "%.1f,%.1f ", x_of(c, last = point), y_of(c, seconds[point]));
    fputs("\"/>\n", to);
    for (int point = 0; point <= last; point++)
        if (seconds[point] > 0)
            fprintf(to, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3.5\"><title>%s, %" PRId64 " taps: %s</title></circle>\n",
                    x_of(c, point), y_of(c, seconds[point]), family_titles[family], c->sweep->taps[point],
                    cli_format_seconds(seconds[point]).text);
    if (last >= 0)
        fprintf(to, "<text x=\"%.1f\" y=\"%.1f\">%s</text>", x_of(c, last) + 9, y_of(c, seconds[last]) + 4,
                family_titles[family]);
    fputs("</g>\n", to);
}

/* The first point from which transforms are faster throughout. */
static int find_crossover(const cli_sweep *sweep) {
    int point = CLI_SWEEP_POINTS;
    while (point > 0 && sweep->seconds[1][point - 1] > 0 && sweep->seconds[1][point - 1] < sweep->seconds[0][point - 1])
        point--;
    return point;
}

void cli_draw_sweep(FILE *to, const cli_sweep *sweep) {
    double fastest = INFINITY, slowest = 0;
    for (int i = 0; i < 2 * CLI_SWEEP_POINTS; i++) {
        double seconds = sweep->seconds[i % 2][i / 2];
        fastest = seconds > 0 ? fmin(fastest, seconds) : fastest;
        slowest = fmax(slowest, seconds);
    }
    fprintf(to, "<figure><figcaption><b>%s</b><br>", sweep->title);
    if (slowest == 0) {
        fputs("Nothing could be measured.</figcaption></figure>\n", to);
        return;
    }
    chart c = {sweep, (int)floor(log10(fastest)), (int)floor(log10(slowest)) + 1};
    int crossover = find_crossover(sweep);
    if (crossover < CLI_SWEEP_POINTS)
        fprintf(to, "FFT is faster from %" PRId64 " taps%s.", sweep->taps[crossover], sweep->rank > 1 ? " a side" : "");
    else
        fputs("No crossover was found at these sizes.", to);
    fprintf(to, "</figcaption>\n<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"Time by kernel size\">\n", WIDTH,
            HEIGHT);
    draw_axes(to, &c);
    if (crossover < CLI_SWEEP_POINTS)
        fprintf(to, "<path class=\"mark\" d=\"M%.1f %dV%d\"/>\n", x_of(&c, crossover), TOP, BOTTOM);
    draw_family(to, &c, 0);
    draw_family(to, &c, 1);
    fputs("</svg></figure>\n", to);
}
