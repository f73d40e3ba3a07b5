#pragma once

#include "command.hpp"

// Each declares one subcommand. main.cpp calls them in the order of the help.
namespace baton::cli {

void addServe(Command& baton);
void addPut(Command& baton);
void addGet(Command& baton);
void addList(Command& baton);
void addRemove(Command& baton);
void addPing(Command& baton);
void addStats(Command& baton);
void addKeygen(Command& baton);
void addShuffleService(Command& baton);

}  // namespace baton::cli
