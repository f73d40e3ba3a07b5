#pragma once

#include <baton/base/buffer.hpp>
#include <baton/base/error.hpp>
#include <baton/base/log.hpp>
#include <baton/base/result.hpp>
#include <baton/endpoints/block_manager.hpp>
#include <baton/endpoints/block_transfer_endpoint.hpp>
#include <baton/endpoints/block_transfer_service.hpp>
#include <baton/endpoints/spark/shuffle_service.hpp>
#include <baton/rpc/rpc_env.hpp>
