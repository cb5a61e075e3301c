/* As save.py, for linking statically. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words) {
    const char *care = words[count - 1];
    int in_place = !strcmp(care, "in-place");
    int file = open(in_place ? "db" : "db.tmp", O_WRONLY | O_CREAT | O_TRUNC, 0644);
    if (write(file, "new", 3) != 3) return 1;
    if (strcmp(care, "no-sync")) fsync(file);
    if (!in_place) rename("db.tmp", "db");
    if (strcmp(care, "no-folder-sync")) fsync(open(".", O_RDONLY));
    puts("saved");
}
