/* One page with no script and nothing to fetch. The charts are inline SVG. */
#include "lab/wording.h"

#include <math.h>
#include <stdlib.h>

enum { COLOURS = 5, Y_STEPS = 5 };

/* A chart, and the edges of its plot. */
static const int WIDTH = 520, HEIGHT = 300, LEFT = 62, RIGHT = 492, TOP = 12, BOTTOM = 254;
static const int INSET = 12, LABEL_WIDTH = 56;

static const char head[] =
    "<!doctype html>\n<html lang='en'><meta charset='utf-8'>\n"
    "<meta name='viewport' content='width=device-width,initial-scale=1'>\n"
    "<link rel='icon' href='data:,'>\n<style>\n"
    ":root{color-scheme:light dark;--ink:#1c2330;--soft:#5a6472;--rule:#dde1e7;--paper:#fff;"
    "--tint:#eef4fb}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e6e9ee;--soft:#a3acb9;--rule:#363d48;"
    "--paper:#15191f;--tint:#1f2a38}}\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:1100px;margin:0 auto;padding:24px 16px}\n"
    "h1{font-size:24px;margin:0 0 8px;overflow-wrap:anywhere}h2{font-size:16px;margin:0}\n"
    "p{margin:2px 0}header p,.note,.legend{color:var(--soft)}.note,.legend{font-size:13px}\n"
    "section{margin:24px 0}.advice{background:var(--tint);padding:12px 16px;border-radius:6px}\n"
    ".charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(440px,100%),1fr));"
    "gap:28px}figure{margin:0}svg{display:block;width:100%}\n"
    ".legend span{margin-right:14px;white-space:nowrap}.legend i{display:inline-block;width:10px;"
    "height:10px;margin-right:5px;background:currentColor}\n"
    ".c0{color:#2a7de1}.c1{color:#e07b00}.c2{color:#12a37f}.c3{color:#c45ba5}.c4{color:#8a93a0}\n"
    "text{font-size:12px;fill:var(--soft);text-anchor:middle}text.y{text-anchor:end}\n"
    "line{stroke:var(--rule)}line.limit{stroke:var(--soft);stroke-dasharray:5 4}\n"
    "polyline{fill:none;stroke:currentColor;stroke-width:2}circle,rect{fill:currentColor}\n"
    "circle.chosen{fill:var(--paper);stroke:currentColor;stroke-width:2.5}\n"
    ".table{overflow-x:auto}table{border-collapse:collapse;width:100%;"
    "font-variant-numeric:tabular-nums}\n"
    "th,td{padding:4px 7px;text-align:right;white-space:nowrap;border-bottom:1px solid "
    "var(--rule)}"
    "tr>:first-child{text-align:left}tr.chosen{background:var(--tint);font-weight:600}\n"
    "</style>\n";

typedef double measure(const tandem_traffic *traffic, const tandem_score *score);

typedef struct page {
    const tandem_results *outcome;
    FILE *out;
    tandem_score *scores; /* each policy's in order of size */
    bool in_bytes;        /* the axis of sizes is, unless every capacity is in entries */
} page;

static void print_escaped(const char *text, FILE *out) {
    for (; *text; text++)
        if (strchr("&<>'\"", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
}

static void print_paragraph(const char *text, FILE *out) {
    fputs("<p>", out);
    print_escaped(text, out);
    fputs("</p>\n", out);
}

static double l1_percent(const tandem_traffic *traffic, const tandem_score *score) {
    return 100 * tandem_ratio(score->hits, traffic->reads);
}

static double l1_byte_percent(const tandem_traffic *traffic, const tandem_score *score) {
    return 100 * tandem_ratio(score->hit_bytes, traffic->read_bytes);
}

static double l2_rate(const tandem_traffic *traffic, const tandem_score *score) {
    return tandem_per_second(traffic, traffic->reads - score->hits);
}

static double load_rate(const tandem_traffic *traffic, const tandem_score *score) {
    return tandem_per_second(traffic, score->loads);
}

static double y_of(double value, double top) { return BOTTOM - (BOTTOM - TOP) * value / top; }

/* Curves have a logarithmic axis; bars are evenly spaced. */
static double x_of(const page *self, size_t index, bool bars) {
    size_t count = self->outcome->per_policy;
    double least = self->scores[0].bytes, span = log(self->scores[count - 1].bytes / least);
    double share = span > 0 ? log(self->scores[index].bytes / least) / span : 0.5;
    if (bars) return LEFT + (RIGHT - LEFT) * ((double)index + 0.5) / (double)count;
    return LEFT + INSET + (RIGHT - LEFT - 2 * INSET) * share;
}

/* The least round number that is above `most` and divides into round steps. */
static double top_for(double most) {
    double scale = most > 0 ? pow(10, ceil(log10(most)) - 1) : 0.1;
    return scale * (most > 5 * scale ? 10 : most > 2.5 * scale ? 5 : most > 0 ? 2.5 : 10);
}

static void begin_chart(const page *self, const char *title, const char *const *series,
                        size_t count) {
    fprintf(self->out, "<figure><h2>%s</h2><p class='legend'>", title);
    for (size_t i = 0; i < count; i++)
        if (series[i])
            fprintf(self->out, "<span><i class='c%zu'></i>%s</span> ", i % COLOURS, series[i]);
    fprintf(self->out, "</p>\n<svg viewBox='0 0 %d %d' role='img' aria-label='%s'>\n", WIDTH,
            HEIGHT, title);
}

static void draw_level(const page *self, const char *class, double y) {
    fprintf(self->out, "<line class='%s' x1='%d' x2='%d' y1='%.1f' y2='%.1f'/>", class, LEFT, RIGHT,
            y, y);
}

static void draw_axes(const page *self, double top, const char *unit, bool bars) {
    for (int step = 0; step <= Y_STEPS; step++) {
        double value = top * step / (double)Y_STEPS, y = y_of(value, top);
        draw_level(self, "", y);
        fprintf(self->out, "<text class='y' x='%d' y='%.1f'>%s%s</text>\n", LEFT - 8, y + 4,
                tandem_say_number(value).text, unit);
    }
    double last_x = INFINITY;
    for (size_t i = self->outcome->per_policy; i--;) {
        const tandem_score *score = &self->scores[i];
        double x = x_of(self, i, bars);
        if (last_x - x < LABEL_WIDTH) continue;
        fprintf(self->out,
                "<line x1='%.1f' x2='%.1f' y1='%d' y2='%d'/><text x='%.1f' y='%d'>%s</text>\n", x,
                x, bars ? BOTTOM : TOP, BOTTOM + 5, x, BOTTOM + 19,
                self->in_bytes ? tandem_say_bytes(score->bytes).text
                               : tandem_say_capacity(score->capacity).text);
        last_x = x;
    }
    fprintf(self->out, "<text x='%d' y='%d'>L1 size%s</text>\n", (LEFT + RIGHT) / 2, HEIGHT - 6,
            self->in_bytes ? "" : " in entries");
}

static bool is_chosen(const page *self, const tandem_score *score) {
    return score->recommended && self->outcome->per_policy > 1;
}

static void draw_curve(const page *self, size_t policy, measure *value_of, double top,
                       const char *unit) {
    const tandem_traffic *traffic = &self->outcome->traffic;
    size_t count = self->outcome->per_policy;
    const tandem_score *scores = &self->scores[policy * count];
    fprintf(self->out, "<g class='c%zu'><polyline points='", policy % COLOURS);
    for (size_t i = 0; i < count; i++)
        fprintf(self->out, "%.1f,%.1f ", x_of(self, i, false),
                y_of(value_of(traffic, &scores[i]), top));
    fputs("'/>\n", self->out);
    for (size_t i = 0; i < count; i++) {
        double value = value_of(traffic, &scores[i]);
        fprintf(self->out,
                "<circle %s cx='%.1f' cy='%.1f'><title>%s at %s: %.2f%s</title></circle>\n",
                is_chosen(self, &scores[i]) ? "class='chosen' r='5'" : "r='3'",
                x_of(self, i, false), y_of(value, top), scores[i].policy,
                tandem_say_capacity(scores[i].capacity).text, value, unit);
    }
    fputs("</g>\n", self->out);
}

static void draw_curves(const page *self, const char *title, measure *value_of, const char *unit) {
    const tandem_results *outcome = self->outcome;
    const tandem_plan *plan = outcome->plan;
    bool has_limit = value_of == l1_percent;
    double limit = 100 - 100 * tandem_ratio(outcome->unavoidable, outcome->traffic.reads);
    double most = has_limit ? limit : 0;
    for (size_t i = 0; i < outcome->count; i++)
        most = fmax(most, value_of(&outcome->traffic, &self->scores[i]));
    double top = top_for(most);
    begin_chart(self, title, plan->policies, plan->policy_count);
    draw_axes(self, top, unit, false);
    if (has_limit) draw_level(self, "limit", y_of(limit, top));
    for (size_t i = plan->policy_count; i--;) draw_curve(self, i, value_of, top, unit);
    fputs("</svg>", self->out);
    if (has_limit)
        fputs("<p class='note'>Dashed: unlimited size. Ring: the smallest size "
              "within one point of the best.</p>",
              self->out);
    fputs("</figure>\n", self->out);
}

static void draw_causes(const page *self) {
    const char *fresh = self->scores->misses[TANDEM_CAUSE_FRESH] ? "fresh reads" : NULL;
    const char *names[TANDEM_CAUSES] = {"cold", "invalidation", "expiry", fresh, "capacity"};
    size_t count = self->outcome->per_policy;
    uint64_t reads = self->outcome->traffic.reads, fewest_hits = reads;
    for (size_t i = 0; i < count; i++) fewest_hits = tandem_min(fewest_hits, self->scores[i].hits);
    double top = top_for(100 - 100 * tandem_ratio(fewest_hits, reads));
    double width = fmin(0.7 * (RIGHT - LEFT) / (double)count, LABEL_WIDTH);
    begin_chart(self, tandem_say("Why %s misses, as a share of reads", self->scores->policy).text,
                names, TANDEM_CAUSES);
    draw_axes(self, top, "%", true);
    for (size_t i = 0; i < count; i++) {
        double sum = 0;
        for (size_t cause = 0; cause < TANDEM_CAUSES; cause++) {
            double share = 100 * tandem_ratio(self->scores[i].misses[cause], reads);
            if (!names[cause]) continue;
            sum += share;
            fprintf(self->out,
                    "<rect class='c%zu' x='%.1f' y='%.1f' width='%.1f' height='%.1f'>"
                    "<title>%s: %.2f%%</title></rect>\n",
                    cause, x_of(self, i, true) - width / 2, y_of(sum, top), width,
                    BOTTOM - y_of(share, top), names[cause], share);
        }
    }
    fputs("</svg></figure>\n", self->out);
}

static void print_table(const page *self) {
    FILE *out = self->out;
    tandem_cells row;
    fputs(
        "<section><h2>All results</h2><p class='note'>Percentages are of all reads; cold and the "
        "columns after it are L1's misses by cause. A marked row is the "
        "smallest size within one point of its policy's best.</p>\n<div class='table'><table><tr>",
        out);
    tandem_say_row(self->outcome, self->scores, &row);
    for (size_t j = 0; j < row.count; j++) fprintf(out, "<th>%s</th>", row.headings[j]);
    for (size_t i = 0; i < self->outcome->count; i++) {
        tandem_say_row(self->outcome, &self->scores[i], &row);
        fprintf(out, "</tr>\n<tr%s>", is_chosen(self, &self->scores[i]) ? " class='chosen'" : "");
        for (size_t j = 0; j < row.count; j++) fprintf(out, "<td>%s</td>", row.texts[j].text);
    }
    fputs("</tr>\n</table></div></section>\n", out);
}

static void print_page(const page *self) {
    const tandem_traffic *traffic = &self->outcome->traffic;
    FILE *out = self->out;
    tandem_text source = tandem_say_source(self->outcome->plan);
    fprintf(out, "%s<title>", head);
    print_escaped(source.text, out);
    fputs(" - Tandem simulation</title>\n<header><h1>", out);
    print_escaped(source.text, out);
    fputs("</h1>\n", out);
    tandem_say_setting(self->outcome, print_paragraph, out);
    if (*traffic->facts.caveat) print_paragraph(tandem_say("%s", traffic->facts.caveat).text, out);
    fputs("</header>\n<section class='advice'>\n", out);
    tandem_say_advice(self->outcome, print_paragraph, out);
    fputs("</section>\n<section class='charts'>\n", out);
    draw_curves(self, "L1 hit ratio", l1_percent, "%");
    if (traffic->facts.has_sizes) draw_curves(self, "L1 hit ratio by bytes", l1_byte_percent, "%");
    draw_causes(self);
    if (traffic->has_l2) draw_curves(self, "Reads a second left for Redis", l2_rate, "");
    draw_curves(self, "Loads a second left for the database", load_rate, "");
    fputs("</section>\n", out);
    print_table(self);
    fputs("</html>\n", out);
}

static int by_size(const void *a, const void *b) {
    double first = ((const tandem_score *)a)->bytes, second = ((const tandem_score *)b)->bytes;
    return (first > second) - (first < second);
}

tandem_status tandem_report_html(const tandem_results *outcome, FILE *out) {
    page self = {outcome, out, calloc(outcome->count, sizeof *self.scores), false};
    if (!self.scores) return tandem_no_memory();
    memcpy(self.scores, outcome->scores, outcome->count * sizeof *self.scores);
    for (size_t i = 0; i < outcome->count; i++) {
        self.in_bytes |= outcome->scores[i].capacity.in_bytes;
        if (i % outcome->per_policy == 0)
            qsort(&self.scores[i], outcome->per_policy, sizeof *self.scores, by_size);
    }
    print_page(&self);
    free(self.scores);
    return TANDEM_OK;
}
