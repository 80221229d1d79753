// Layouts are functions that the host can call too. These are the ones in a tensor-core tile, drawn as text.

#include <cute/atom/mma_atom.hpp>
#include <cute/tensor.hpp>
#include <sstream>
#include <string>

using namespace cute;

template <class Cell>
void draw(std::ostream& page, int rows, int columns, int width, Cell cell) {
    for (int row = 0; row < rows; row++) {
        for (int column = 0; column < columns; column++) page.width(width), page << cell(row, column);
        page << '\n';
    }
}

// Its layouts lead from (lane, value) to an element, counted down the columns. The drawing needs the inverse.
template <class LaneAndValue>
void draw_owners(std::ostream& page, const char* name, int rows, int columns, LaneAndValue layout) {
    page << name << ", as lane.value: " << layout << '\n';
    const auto owner_of = right_inverse(layout);
    draw(page, rows, columns, 5, [&](int row, int column) {
        const int owner = owner_of(row + rows * column);
        return std::to_string(owner % 32) + '.' + std::to_string(owner / 32);
    });
}

extern "C" const char* drawing() {
    std::ostringstream page;
    using Mma = MMA_Traits<SM80_16x8x16_F32F16F16F32_TN>;
    draw_owners(page, "Who holds the 16 x 16 of A in one mma", 16, 16, Mma::ALayout{});
    draw_owners(page, "\nWho holds its 16 x 8 sums", 16, 8, Mma::CLayout{});

    // ldmatrix reads 16 bytes from each of 8 rows, and that is free of conflicts if they lie in 8 different places.
    const auto plain = Layout<Shape<_8, _64>, Stride<_64, _1>>{};
    const auto swizzled = composition(Swizzle<3, 3, 3>{}, plain);
    page << "\nWhere in its row of shared memory each 16 bytes lie: " << plain << ", and then with Swizzle<3,3,3>\n";
    draw(page, 8, 17, 3, [&](int row, int column) {
        const int offset = column < 8 ? plain(row, 8 * column) : swizzled(row, 8 * (column - 9));
        return column == 8 ? "" : std::to_string(offset % 64 / 8);
    });
    static std::string text;
    return (text = page.str()).c_str();
}
