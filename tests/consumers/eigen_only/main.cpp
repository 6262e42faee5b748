bool compares_and_infers();

int main() { return compares_and_infers() ? 0 : 1; }
