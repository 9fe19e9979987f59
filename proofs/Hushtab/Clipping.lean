import Hushtab.Outer
/-! The clipping rule of `privacy/clipping.py`, line for line, and the bounds that it enforces. -/
namespace Hushtab

variable {ι κ Record : Type}

/--
`a` over an integer that exceeds the norm whose square is `squared`, rounded towards zero. From 2^53
a float64 may not hold `squared` exactly, so the Python takes the norm to be infinite.
-/
def overNorm (a squared : Int) : Int :=
  if squared < 2 ^ 53 then a.tdiv (Nat.sqrt squared.toNat + 1 : Nat) else 0

def clipEntry (limit squared entry : Int) : Int :=
  let limit := min limit (2 ^ 20)
  if squared ≤ limit * limit then entry else overNorm (entry * limit) squared

def clip (axes : List ι) (limit : Int) (z : ι → Int) : ι → Int :=
  fun i => clipEntry limit (normSq axes z) (z i)

theorem overNorm_bound (a : Int) {squared : Int} (h : 0 ≤ squared) :
    overNorm a squared * overNorm a squared * squared ≤ a * a := by
  unfold overNorm
  split
  next =>
    obtain ⟨s, rfl⟩ := Int.eq_ofNat_of_zero_le h
    rw [← Int.natAbs_mul_self (a := a), ← Int.natAbs_mul_self (a := a.tdiv _), Int.natAbs_tdiv]
    simp only [Int.toNat_natCast, Int.natAbs_natCast]
    have above : s ≤ (s.sqrt + 1) * (s.sqrt + 1) := Nat.le_of_lt (Nat.lt_succ_sqrt s)
    generalize s.sqrt + 1 = norm at *
    have truncated : a.natAbs.div norm * norm ≤ a.natAbs := Nat.div_mul_le_self ..
    generalize a.natAbs.div norm = q at *
    have := Nat.mul_le_mul truncated truncated
    have := Nat.mul_le_mul_left (q * q) above
    exact_mod_cast (by grind : q * q * s ≤ a.natAbs * a.natAbs)
  next => simpa using square_nonneg a

/-- Whatever goes in, what comes out is within the limit. -/
theorem clip_bound (axes : List ι) {limit : Int} (valid : 0 ≤ limit) (z : ι → Int) :
    normSq axes (clip axes limit z) ≤ limit * limit := by
  have smaller : min limit (2 ^ 20) * min limit (2 ^ 20) ≤ limit * limit :=
    Int.mul_le_mul (by omega) (by omega) (by omega) valid
  refine Int.le_trans ?_ smaller
  unfold clip
  simp only [clipEntry]
  generalize min limit (2 ^ 20) = l
  by_cases short : normSq axes z ≤ l * l <;> simp only [short, if_true, if_false]
  next =>
    have positive : 0 < normSq axes z := by have := square_nonneg l; omega
    refine Int.le_of_mul_le_mul_left ?_ positive
    rw [Int.mul_comm _ (l * l)]
    generalize hs : normSq axes z = s at positive ⊢
    conv => rhs; rw [← hs]
    unfold normSq
    rw [← sumOver_mul, ← sumOver_mul]
    refine sumOver_le fun i => ?_
    have := overNorm_bound (z i * l) (Int.le_of_lt positive)
    grind

/-- Clipping the left factor alone, by the right's norm, brings the product within the bound. -/
theorem clipped_outer_bound (rows : List ι) (columns : List κ) {bound : Int} (valid : 0 ≤ bound)
    (left : ι → Int) (right : κ → Int) :
    normSq (pairs rows columns) (outer (clip rows (overNorm bound (normSq columns right)) left) right)
      ≤ bound * bound := by
  have limit_valid : 0 ≤ overNorm bound (normSq columns right) := by
    unfold overNorm
    split
    · exact Int.tdiv_nonneg valid (by omega)
    · omega
  exact Int.le_trans (outer_bound (clip_bound rows limit_valid left) (Int.le_refl _))
    (overNorm_bound bound (normSq_nonneg ..))

theorem square_of_sum (rows : List Record) (f : Record → Int) :
    sumOver rows f * sumOver rows f ≤ rows.length * sumOver rows fun row => f row * f row := by
  induction rows with
  | nil => simp
  | cons first rows ih =>
    have cross : sumOver rows (fun row => 2 * f first * f row)
        ≤ sumOver rows fun row => f first * f first + f row * f row :=
      sumOver_le fun row => by have := square_nonneg (f first - f row); grind
    rw [sumOver_mul, sumOver_add, sumOver_const] at cross
    simp only [sumOver_cons, List.length_cons]
    grind

/-- A person whose `m` rows are each within `bound / m`, rounded down, is within `bound`. -/
theorem person_bound (axes : List ι) (rows : List Record) (contribution : Record → ι → Int)
    {bound : Int} (valid : 0 ≤ bound)
    (each : ∀ row, normSq axes (contribution row) ≤ bound / rows.length * (bound / rows.length)) :
    normSq axes (total contribution rows) ≤ bound * bound := by
  have swapped (rows : List Record) :
      sumOver axes (fun i => sumOver rows fun row => contribution row i * contribution row i)
        = sumOver rows fun row => normSq axes (contribution row) := by
    induction rows <;> simp [*, sumOver_const, sumOver_add, normSq]
  have spread := sumOver_le (axes := axes) fun i => square_of_sum rows (contribution · i)
  rw [sumOver_mul, swapped] at spread
  have summed := Int.mul_le_mul_of_nonneg_left (sumOver_le (axes := rows) each)
    (Int.natCast_nonneg rows.length)
  rw [sumOver_const] at summed
  have whole : bound / rows.length * rows.length ≤ bound := by
    by_cases empty : (rows.length : Int) = 0
    · rw [empty]; omega
    · exact Int.ediv_mul_le _ empty
  have := Int.mul_le_mul whole whole
    (Int.mul_nonneg (Int.ediv_nonneg valid (by omega)) (by omega)) valid
  exact Int.le_trans spread (Int.le_trans summed (by grind))

end Hushtab
