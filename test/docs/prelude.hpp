// What the manual's fragments take for granted.
#pragma once

#include <baton/baton.hpp>

#include "port.hpp"

#include <fstream>
#include <iostream>

using namespace std::chrono_literals;
