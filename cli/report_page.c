/* Outcomes as one HTML page, which has no scripts and refers to nothing outside itself. */
#include "cli/report_page.h"

#include "cli/report_crossover.h"
#include "formats/output.h"

#include <math.h>
#include <string.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<title>convolo tuning report</title>\n<style>\n"
    ":root{color-scheme:light dark;--faint:#8884;--muted:#777}\n"
    "body{font:15px/1.45 system-ui,sans-serif;max-width:62rem;margin:2rem auto;padding:0 1rem}\n"
    "h2{margin-top:2.2rem}h3{margin:1.8rem 0 .2rem;overflow-wrap:anywhere}a{color:inherit}\n"
    "p.note{color:var(--muted);margin:.2rem 0 .6rem;font-size:13px;overflow-wrap:anywhere}\n"
    ".scroll{overflow-x:auto}table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.2rem .6rem;text-align:left;border-bottom:1px solid var(--faint)}\n"
    ".n{text-align:right;white-space:nowrap}.chosen{font-weight:600}details{margin-top:.4rem;font-size:13px}\n"
    ".chart{width:36%;min-width:8rem}.bar{height:.8rem;min-width:2px;border-radius:2px;background:var(--hue)}\n"
    ".bars td:first-child{width:24%}.bars .n{width:11%}\n"
    ".direct{--hue:#2f7ed8}.fft{--hue:#e07b1a}.winograd{--hue:#2a9d6f}.gemm{--hue:#9467bd}\n"
    ".key{display:inline-block;width:.8rem;margin:0 .3rem 0 .8rem}\n"
    ".figures{display:flex;flex-wrap:wrap;gap:1.5rem}figure{flex:1 1 22rem;margin:0}\n"
    "svg text{font-size:12px;fill:var(--hue,var(--muted))}circle{fill:var(--hue)}\n"
    "polyline{fill:none;stroke:var(--hue);stroke-width:2}.grid{stroke:var(--faint)}\n"
    ".mark{stroke:var(--muted);stroke-dasharray:4 4}\n"
    "</style></head><body>\n<h1>convolo tuning report</h1>\n";

static const char *const families[] = {"winograd", "fft", "gemm", "direct"};
enum { FAMILIES = sizeof families / sizeof *families };

/* All text that this file does not spell out itself goes through here. */
static void put(FILE *to, const char *before, const char *text, const char *after) {
    fputs(before, to);
    for (; *text; text++)
        if (strchr("<>&\"'", *text))
            fprintf(to, "&#%d;", *text);
        else
            fputc(*text, to);
    fputs(after, to);
}

static void draw_bar(FILE *to, const char *algorithm, double share) {
    int family = 0;
    while (family < FAMILIES - 1 && !strstr(algorithm, families[family]))
        family++;
    fprintf(to, "<td class=\"chart\"><div class=\"bar %s\" style=\"width:%.1f%%\"></div></td>", families[family],
            100 * share);
}

static void write_summary(FILE *to, const cli_outcomes *outcomes) {
    double highest = 0;
    for (int i = 0; i < outcomes->count; i++)
        highest = fmax(highest, outcomes->rows[i].gflops);
    fputs("<h2>Winners</h2>\n<p class=\"note\">GFLOP/s counts the plain sum's operations, so transforms can exceed the "
          "processor's peak. These bars are logarithmic.<br>",
          to);
    for (int family = FAMILIES - 1; family >= 0; family--)
        fprintf(to, "<span class=\"bar key %s\"></span>%s", families[family], families[family]);
    fputs("</p>\n<div class=\"scroll\"><table><tr><th>problem</th><th>source</th><th>algorithm</th>"
          "<th class=\"n\">threads</th><th class=\"n\">time</th><th class=\"n\">GFLOP/s</th><th></th></tr>\n",
          to);
    for (int i = 0; i < outcomes->count; i++) {
        const cli_outcome *o = &outcomes->rows[i];
        fprintf(to, "<tr><td><a href=\"#row%d\">", i + 1);
        put(to, "", o->row->name, "</a></td>");
        put(to, "<td>", o->status, "</td>");
        if (!o->chosen) {
            put(to, "<td colspan=\"5\">", o->error, "</td></tr>\n");
            continue;
        }
        put(to, "<td>", o->chosen->algorithm, "</td>");
        fprintf(to, "<td class=\"n\">%d</td><td class=\"n\">%s</td><td class=\"n\">%.1f</td>", o->chosen->threads,
                cli_format_seconds(o->seconds).text, o->gflops);
        draw_bar(to, o->chosen->algorithm, highest > 0 ? log1p(o->gflops) / log1p(highest) : 0);
        fputs("</tr>\n", to);
    }
    fputs("</table></div>\n", to);
}

static void draw_algorithms(FILE *to, const convolo_report *report, int d) {
    const convolo_candidate *c = NULL;
    double slowest = 0, chosen = convolo_report_candidate(report, d, 0)->seconds;
    for (int i = 0; (c = convolo_report_candidate(report, d, i)); i++)
        slowest = cli_leads_its_algorithm(report, d, i) ? fmax(slowest, c->seconds) : slowest;
    fputs("<div class=\"scroll\"><table class=\"bars\">\n", to);
    for (int i = 0; (c = convolo_report_candidate(report, d, i)); i++) {
        if (!cli_leads_its_algorithm(report, d, i))
            continue;
        put(to, i == 0 ? "<tr class=\"chosen\"><td>" : "<tr><td>", c->algorithm, "</td>");
        fprintf(to, "<td class=\"n\">%s</td><td class=\"n\">%.2f&times;</td>", cli_format_seconds(c->seconds).text,
                c->seconds / chosen);
        draw_bar(to, c->algorithm, c->seconds / slowest);
        fputs("</tr>\n", to);
    }
    fputs("</table></div>\n", to);
}

static void write_candidate(FILE *to, const convolo_candidate *c) {
    put(to, "<tr><td>", c->algorithm, "</td>");
    if (c->verdict == CONVOLO_VERDICT_DECLINED) {
        put(to, "<td colspan=\"7\">declined: ", c->reason, "</td></tr>\n");
        return;
    }
    put(to, "<td>", c->parameters, "</td>");
    fprintf(to, "<td class=\"n\">%d</td><td class=\"n\">%s</td><td class=\"n\">", c->threads,
            c->seconds > 0 ? cli_format_seconds(c->seconds).text : "");
    if (c->samples > 1)
        fprintf(to, "%.1f%%", 100 * c->spread);
    fprintf(to, "</td><td class=\"n\">%s</td><td class=\"n\">", cli_format_bytes(c->workspace_bytes).text);
    if (c->error >= 0)
        fprintf(to, "%.1e", c->error);
    put(to, "</td><td>", c->reason[0] ? c->reason : cli_verdict_names[c->verdict], "</td></tr>\n");
}

static void write_decision(FILE *to, const convolo_report *report, int d) {
    const convolo_decision *decision = convolo_report_decision(report, d);
    put(to, "<p class=\"note\">", decision->problem, "</p>\n");
    draw_algorithms(to, report, d);
    fprintf(to,
            "<details><summary>%s</summary><div class=\"scroll\"><table><tr><th>algorithm</th><th>parameters</th>"
            "<th class=\"n\">threads</th><th class=\"n\">time</th><th class=\"n\">spread</th>"
            "<th class=\"n\">workspace</th><th class=\"n\">error</th><th>verdict</th></tr>\n",
            decision->source == CONVOLO_SOURCE_STORED ? "The stored choice" : "All candidates");
    for (int i = 0; i < decision->candidate_count; i++)
        write_candidate(to, convolo_report_candidate(report, d, i));
    fputs("</table></div></details>\n", to);
}

static void write_page(FILE *to, const cli_outcomes *outcomes, const cli_sweep sweeps[CLI_SWEEPS]) {
    put(to, head, "", "<p>");
    put(to, "", convolo_processor_name(), ", ");
    put(to, "", convolo_instruction_set(), "; convolo ");
    put(to, "", convolo_version(), outcomes->interrupted ? ". The run was interrupted.</p>\n" : ".</p>\n");
    write_summary(to, outcomes);
    fputs("<h2>The direct-to-FFT crossover</h2>\n<p class=\"note\">Each family's best time for one f32 channel with "
          "same padding, on logarithmic axes.</p>\n<div class=\"figures\">\n",
          to);
    for (int i = 0; i < CLI_SWEEPS; i++)
        cli_draw_sweep(to, &sweeps[i]);
    fputs("</div>\n<h2>Each algorithm's best time</h2>\n", to);
    for (int i = 0; i < outcomes->count; i++) {
        const cli_outcome *o = &outcomes->rows[i];
        fprintf(to, "<h3 id=\"row%d\">", i + 1);
        put(to, "", o->row->name, "</h3>\n");
        if (!o->report)
            put(to, "<p>", o->error, "</p>\n");
        for (int d = 0; convolo_report_decision(o->report, d); d++)
            write_decision(to, o->report, d);
    }
    fputs("</body></html>\n", to);
}

bool cli_write_page(const char *path, const cli_outcomes *outcomes, const convolo_options *options) {
    cli_sweep sweeps[CLI_SWEEPS];
    cli_measure_sweeps(sweeps, options);
    output_file file;
    if (!output_open(&file, path))
        return cli_fail("%s", format_error());
    write_page(file.stream, outcomes, sweeps);
    return output_commit(&file) || cli_fail("%s", format_error());
}
