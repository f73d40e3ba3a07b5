#pragma once

#include <cstdlib>

/// The free port that stands for the manual's 52345.
inline int examplePort() { return std::atoi(std::getenv("BATON_EXAMPLE_PORT")); }
