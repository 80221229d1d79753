// Breakout on a screen of 10 x 10. The actions are left, stay and right. A brick earns 1, and a miss ends the episode.
#pragma once

#include "rules.cuh"

struct Breakout {
    static constexpr int SIDE = 10, FLOOR = SIDE - 1, BRICK_ROWS = 3;
    static constexpr unsigned FULL_WALL = (1 << BRICK_ROWS * SIDE) - 1;

    int paddle;  // The left one of its two pixels.
    int x, y, dx, dy;
    unsigned bricks;

    // The wall starts one row down, so that the ball can get behind it.
    __device__ static unsigned brick_at(int column, int row) {
        return row >= 1 && row <= BRICK_ROWS ? 1 << ((row - 1) * SIDE + column) : 0;
    }

    __device__ void reset(const Rules&, uint4 luck) {
        *this = {SIDE / 2 - 1, below(luck.x, SIDE), BRICK_ROWS + 1, 2 * below(luck.y, 2) - 1, 1, FULL_WALL};
    }

    __device__ bool step(const Rules&, int action, uint4, float& reward) {
        paddle = min(max(paddle + action - 1, 0), SIDE - 2);
        const int column = min(max(x + dx, 0), SIDE - 1), row = max(y + dy, 0);
        if (column == x) dx = -dx;
        if (row == y) dy = -dy;
        reward = (bricks & brick_at(column, row)) != 0;
        if (reward) {
            bricks ^= brick_at(column, row), dy = -dy;
        } else if (row == FLOOR && (column == paddle || column == paddle + 1)) {
            // Each half of the paddle sends the ball its own way.
            x = column, dx = column == paddle ? -1 : 1, dy = -1;
            bricks = bricks ? bricks : FULL_WALL;
        } else {
            x = column, y = row;
        }
        return y == FLOOR;
    }

    // Three planes: the ball is red, with a faint trail that shows its way; the paddle green; the bricks blue.
    __device__ float observe(int i) const {
        const int plane = i / (SIDE * SIDE), row = i / SIDE % SIDE, column = i % SIDE;
        if (plane == 1) return row == FLOOR && (column == paddle || column == paddle + 1);
        if (plane == 2) return (bricks & brick_at(column, row)) != 0;
        if (column == x && row == y) return 1;
        return column == min(max(x - dx, 0), SIDE - 1) && row == y - dy ? 0.5f : 0;
    }
};
