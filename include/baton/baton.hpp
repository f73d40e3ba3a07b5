#pragma once

#include <baton/base/buffer.hpp>
#include <baton/base/error.hpp>
#include <baton/base/log.hpp>
#include <baton/base/result.hpp>
#include <baton/rpc/rpc_env.hpp>
