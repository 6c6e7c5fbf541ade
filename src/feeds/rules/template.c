#include "feeds/rules/template.h"

/* Takes the text up to any of `ends`. */
static tandem_bytes take_until(const char **at, const char *ends) {
    tandem_bytes taken = {*at, strcspn(*at, ends)};
    *at += taken.size;
    return taken;
}

/* Each of these moves `at` past what it reads, and returns what is wrong, or NULL. */
static const char *take_placeholder(const char **at, tandem_piece *piece) {
    ++*at;
    *piece = (tandem_piece){.text = take_until(at, "{}:|"), .is_placeholder = true};
    while (**at == ':') {
        ++*at;
        tandem_bytes option = take_until(at, "{}:|");
        if (tandem_bytes_equal(option, tandem_str("ascii_lower")))
            piece->is_lowered = true;
        else if (tandem_bytes_equal(option, tandem_str("any")))
            piece->takes_colons = true;
        else
            return "a placeholder's options are :ascii_lower and :any";
    }
    if (**at == '|') {
        ++*at;
        piece->if_null = take_until(at, "{}");
    }
    if (**at != '}') return "a '{' is not closed; write {{ for a literal one";
    ++*at;
    const char *name = piece->text.data;
    if (!piece->text.size) return "a placeholder has no name";
    if (name[0] == ' ' || name[piece->text.size - 1] == ' ')
        return "a placeholder has spaces around its name";
    return NULL;
}

static const char *take_piece(const char **at, tandem_piece *piece) {
    char first = **at;
    if (first != '{' && first != '}') {
        piece->text = take_until(at, "{}");
    } else if ((*at)[1] == first) {
        piece->text = (tandem_bytes){*at, 1};
        *at += 2;
    } else {
        return first == '{' ? take_placeholder(at, piece)
                            : "a '}' closes nothing; write }} for a literal one";
    }
    return NULL;
}

/* Other languages' placeholders are valid here too, but mean something else. */
static void doubt(tandem_document *document, const tandem_template *template) {
    bool has_placeholder = false;
    for (size_t i = 0; i < template->count; i++)
        has_placeholder |= template->pieces[i].is_placeholder;
    if (!has_placeholder && strstr(template->text, "{{"))
        tandem_problems_add(&document->problems, TANDEM_LOG_WARNING, template->line,
                            "in \"%.100s\": double braces are literal; a placeholder is {id}",
                            template->text);
    else if (has_placeholder && strstr(template->text, "${"))
        tandem_problems_add(&document->problems, TANDEM_LOG_INFO, template->line,
                            "in \"%.100s\": the '$' is literal; a placeholder is {id}",
                            template->text);
}

tandem_template tandem_template_read(tandem_document *document, const yaml_node_t *node,
                                     const char *field) {
    const char *text = tandem_document_text(document, node, field);
    if (!text) return (tandem_template){0};
    size_t braces = 0;
    for (const char *at = text; *at; at++) braces += *at == '{' || *at == '}';
    tandem_template read = {text, tandem_node_line(node),
                            tandem_document_allocate(document, braces + 1, sizeof(tandem_piece)),
                            0};
    if (!read.pieces) return (tandem_template){0};

    const char *wrong = strlen(text) > TANDEM_MAX_KEY_SIZE ? "it is over 4,096 bytes long" : NULL;
    for (const char *at = text; *at && !wrong;) wrong = take_piece(&at, &read.pieces[read.count++]);
    if (!wrong && text[strlen(text) - 1] == '\n')
        wrong = "it ends with a line break; put it in quotes";
    if (!wrong) {
        doubt(document, &read);
        return read;
    }
    tandem_mistake(document, read.line, "in \"%.100s\": %s", text, wrong);
    return (tandem_template){0};
}

bool tandem_template_path_read(tandem_document *document, const yaml_node_t *within,
                               tandem_template name, tandem_template_path *path) {
    size_t depth = tandem_document_count(document, within);
    if (depth > TANDEM_MAX_DEPTH) {
        tandem_mistake(document, tandem_node_line(within), "namespaces nest %d deep at most",
                       TANDEM_MAX_DEPTH);
        depth = 0;
    }
    tandem_template *levels = tandem_document_allocate(document, depth + 1, sizeof *levels);
    if (!levels) return false;
    for (size_t i = 0; i < depth; i++)
        levels[i] =
            tandem_template_read(document, tandem_document_item(document, within, i), "within");
    levels[depth] = name;
    *path = (tandem_template_path){levels, depth};
    return true;
}
