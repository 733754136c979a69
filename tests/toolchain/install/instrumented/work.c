void Work(void) {}
