import Hushtab.Sums
/-! Outer products, bounded by their factors without being formed. -/
namespace Hushtab

variable {ι κ η Record : Type}

def outer (left : ι → Int) (right : κ → Int) : ι × κ → Int := fun (i, j) => left i * right j

theorem normSq_outer (rows : List ι) (columns : List κ) (left : ι → Int) (right : κ → Int) :
    normSq (pairs rows columns) (outer left right) = normSq rows left * normSq columns right := by
  unfold normSq
  rw [sumOver_pairs, Int.mul_comm, ← sumOver_mul]
  congr 1; funext i
  rw [Int.mul_comm, ← sumOver_mul]
  congr 1; funext j
  simp only [outer]; grind

/-- Bounds on the two factors multiply. -/
theorem outer_bound {rows : List ι} {columns : List κ} {left : ι → Int} {right : κ → Int}
    {leftLimit rightLimit : Int} (hl : normSq rows left ≤ leftLimit)
    (hr : normSq columns right ≤ rightLimit) :
    normSq (pairs rows columns) (outer left right) ≤ leftLimit * rightLimit := by
  rw [normSq_outer]
  exact Int.mul_le_mul hl hr (normSq_nonneg ..) (Int.le_trans (normSq_nonneg ..) hl)

/-- One row's part of a PrivTab summary: for each head, its gates times its value vector. -/
def attended (gate : η → ι → Int) (value : η → κ → Int) : η × ι × κ → Int :=
  fun (head, entry) => outer (gate head) (value head) entry

/--
With `H` heads and `m` latents, gates within `±G` and values of norm at most `V`, replacing a row
moves the summary by at most `2 * sqrt (H * m) * G * V`. `G` and `V` are the integers that stand
for 1.
-/
theorem privtab_sensitivity (heads : List η) (latents : List ι) (channels : List κ)
    (gate : Record → η → ι → Int) (value : Record → η → κ → Int) (G V : Int)
    (gates : ∀ row head latent, gate row head latent * gate row head latent ≤ G * G)
    (values : ∀ row head, normSq channels (value row head) ≤ V * V)
    {a b : List Record} (neighbours : ReplaceOne a b) :
    distSq (pairs heads (pairs latents channels))
      (total (fun row => attended (gate row) (value row)) a)
      (total (fun row => attended (gate row) (value row)) b)
      ≤ 4 * (heads.length * (latents.length * (G * G) * (V * V))) := by
  refine replace_one_sensitivity (fun row => ?_) neighbours
  rw [normSq, sumOver_pairs, ← sumOver_const]
  refine sumOver_le fun head => outer_bound (left := gate row head) ?_ (values row head)
  rw [← sumOver_const]
  exact sumOver_le (gates row head)

end Hushtab
