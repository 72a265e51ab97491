#include "cli/help.h"

#include "cli/commands.h"

static void print_flags(const char *heading, const sn_flag *flags)
{
    if (!flags || !flags->name)
        return;
    sn_grid grid = {.column_count = 2};
    for (; flags->name; flags++) {
        sn_grid_add(&grid, "--%s %s", flags->name, flags->value_name ? flags->value_name : "");
        sn_grid_add(&grid, "%s", flags->help);
    }
    printf("\n%s:\n", heading);
    sn_grid_print(&grid, "  ");
}

static const char *arguments_of(const sn_command *command)
{
    return command->arguments ? command->arguments : "";
}

static void print_overview(void)
{
    puts("Sinter keeps Apache Iceberg tables healthy.\n\n"
         "Usage: sinter COMMAND [ARGUMENTS] [FLAGS]\n\nCommands:");
    sn_grid grid = {.column_count = 2};
    for (const sn_command *const *command = sn_commands; *command; command++) {
        sn_grid_add(&grid, "%s %s", (*command)->name, arguments_of(*command));
        sn_grid_add(&grid, "%s", (*command)->summary);
    }
    sn_grid_print(&grid, "  ");
    puts(
        "\nTABLES is one or more namespace.table names or globs, such as 'db.*'.\n"
        "An operation takes the flags that you leave out from the table's policy, if it has one.\n"
        "`sinter COMMAND --help` shows a command's own flags, and `sinter --version` the version.");
}

static void print_command(const sn_command *command)
{
    printf("sinter %s: %s\n\nUsage: sinter %s %s%s[FLAGS]\n", command->name, command->summary,
           command->name, arguments_of(command), *arguments_of(command) ? " " : "");
    print_flags("Flags", command->flags);
    if (command->examples)
        puts("\nExamples:");
    for (const char *line = command->examples; line && *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        printf("  %.*s\n", length, line);
        line += length;
    }
}

void sn_help_print(const sn_command *command)
{
    if (command)
        print_command(command);
    else
        print_overview();
    print_flags("Common flags", sn_common_flags);
}
