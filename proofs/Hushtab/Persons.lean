import Hushtab.Clipping
/-! A person's contribution, made of clipped pieces as in `privacy/clipped_sum.py`. -/
namespace Hushtab

variable {ι Piece : Type}

/-- The limit of a piece that holds `size` of a person's `rows` rows. -/
def partLimit (bound size rows : Int) : Int := bound * size / rows

/-- The triangle inequality, on squares. -/
theorem normSq_add_le (axes : List ι) {v w : ι → Int} {a b : Int} (ha : 0 ≤ a) (hb : 0 ≤ b)
    (hv : normSq axes v ≤ a * a) (hw : normSq axes w ≤ b * b) :
    normSq axes (fun i => v i + w i) ≤ (a + b) * (a + b) := by
  have expand (s t : Int) : normSq axes (fun i => s * v i + t * w i)
      = s * s * normSq axes v + 2 * s * t * sumOver axes (fun i => v i * w i)
        + t * t * normSq axes w := by
    unfold normSq
    rw [← sumOver_mul, ← sumOver_mul, ← sumOver_mul, ← sumOver_add, ← sumOver_add]
    congr 1; funext i; grind
  have square (s t : Int) := expand s t ▸ normSq_nonneg axes fun i => s * v i + t * w i
  have goal := expand 1 1
  simp only [Int.one_mul] at goal
  rw [goal]
  generalize sumOver axes (fun i => v i * w i) = d at square
  have within (s t : Int) : 0 ≤ s * s * (a * a) + 2 * s * t * d + t * t * (b * b) := by
    have := square s t
    have := Int.mul_le_mul_of_nonneg_left hv (square_nonneg s)
    have := Int.mul_le_mul_of_nonneg_left hw (square_nonneg t)
    omega
  suffices d ≤ a * b by grind
  refine Int.not_lt.mp fun above => ?_
  have hab := Int.mul_nonneg ha hb
  by_cases zero : a = 0
  · have := within (b * b + 1) (-1)
    have := Int.mul_nonneg (square_nonneg b) (by omega : 0 ≤ d - 1)
    have := square_nonneg b
    subst zero
    grind
  · have := within d (-(a * a))
    have longer := Int.mul_pos (by omega : 0 < d - a * b) (by omega : 0 < d + a * b)
    have := Int.mul_pos (Int.mul_pos (by omega : 0 < a) (by omega : 0 < a)) longer
    grind

/-- Pieces that are each within a limit are together within the sum of the limits. -/
theorem pieces_bound (axes : List ι) (pieces : List Piece) (vector : Piece → ι → Int)
    (limit : Piece → Int) (valid : ∀ piece, 0 ≤ limit piece)
    (each : ∀ piece, normSq axes (vector piece) ≤ limit piece * limit piece) :
    0 ≤ sumOver pieces limit ∧
      normSq axes (total vector pieces) ≤ sumOver pieces limit * sumOver pieces limit := by
  induction pieces with
  | nil => simp [normSq, total, sumOver_const]
  | cons first pieces ih =>
    exact ⟨Int.add_nonneg (valid first) ih.1,
      normSq_add_le axes (valid first) ih.1 (each first) ih.2⟩

/--
However a person's rows are cut into pieces, and whatever each piece's sum is, the clipped pieces
are together within the bound. The pieces may hold fewer than all of the rows.
-/
theorem person_sum_bound (axes : List ι) (pieces : List Piece) (sum : Piece → ι → Int)
    (size : Piece → Nat) {bound rows : Int} (valid : 0 ≤ bound) (some : 0 < rows)
    (disjoint : sumOver pieces (fun piece => size piece) ≤ rows) :
    normSq axes (total (fun piece => clip axes (partLimit bound (size piece) rows) (sum piece)) pieces)
      ≤ bound * bound := by
  have limits (piece : Piece) : 0 ≤ partLimit bound (size piece) rows :=
    Int.ediv_nonneg (Int.mul_nonneg valid (by omega)) (by omega)
  obtain ⟨nonneg, within⟩ := pieces_bound axes pieces _ _ limits
    fun piece => clip_bound axes (limits piece) (sum piece)
  have whole : sumOver pieces (fun piece => partLimit bound (size piece) rows) ≤ bound := by
    refine Int.le_of_mul_le_mul_left ?_ some
    have floors := sumOver_le (axes := pieces)
      (f := fun piece => rows * partLimit bound (size piece) rows)
      (g := fun piece => bound * size piece) fun _ => Int.mul_ediv_self_le (by omega)
    rw [sumOver_mul, sumOver_mul] at floors
    have := Int.mul_le_mul_of_nonneg_left disjoint valid
    grind
  exact Int.le_trans within (Int.mul_le_mul whole whole nonneg valid)

end Hushtab
