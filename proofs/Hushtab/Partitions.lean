import Hushtab.Sums
/-!
The ledger's filter, with partitions. A study picks each release, its cost, its partition and the
units that it reads after seeing the earlier releases. Fix any one unit. If the study never reads it
under two partitions' names, which is the owner's word, then the whole study costs it at most the cap.
-/
namespace Hushtab

inductive Part where
  | muSquared
  | extraDelta

/-- What a release costs, or a cap. -/
abbrev Cost := Part → Rat

structure Entry where
  partition : Option String
  cost : Cost

/-- The charges on a unit of this partition: its own, and those with none. -/
def borne (home : Option String) (part : Part) : List Entry → Rat
  | [] => 0
  | entry :: rest =>
    (if entry.partition = none ∨ entry.partition = home then entry.cost part else 0) + borne home part rest

/-- No charge is negative, and no partition, be it yet unnamed, is past the cap. -/
def Within (cap : Cost) (entries : List Entry) : Prop :=
  (∀ entry ∈ entries, ∀ part, 0 ≤ entry.cost part) ∧ ∀ home part, borne home part entries ≤ cap part

/-- The filter. A charge with a partition is tried on that one alone, and any other on them all. -/
def admits (cap : Cost) (entries : List Entry) (entry : Entry) : Bool :=
  let homes := if entry.partition = none then none :: entries.map (·.partition) else [entry.partition]
  [Part.muSquared, .extraDelta].all fun part =>
    0 ≤ entry.cost part ∧ homes.all fun home => borne home part entries + entry.cost part ≤ cap part

variable {cap : Cost} {entries : List Entry} {entry : Entry}

theorem borne_unnamed {home : Option String} (part : Part)
    (unnamed : ∀ entry ∈ entries, entry.partition ≠ home) :
    borne home part entries = borne none part entries := by
  induction entries with
  | nil => rfl
  | cons first rest ih => simp only [borne]; grind

theorem shared_le_borne (home : Option String) (part : Part)
    (positive : ∀ entry ∈ entries, ∀ part, 0 ≤ entry.cost part) :
    borne none part entries ≤ borne home part entries := by
  induction entries with
  | nil => exact Rat.le_refl
  | cons first rest ih =>
    have := positive first (by simp) part
    have := ih fun entry h => positive entry (by simp [h])
    simp only [borne]; grind

/-- Whatever the filter admits, every partition stays within both parts of the cap. -/
theorem partitions_within_cap (before : Within cap entries) (admitted : admits cap entries entry) :
    Within cap (entry :: entries) := by
  have tried (part : Part) := List.all_eq_true.mp admitted part (by cases part <;> simp)
  simp only [decide_eq_true_eq, List.all_eq_true] at tried
  refine ⟨fun other h part => ?_, fun home part => ?_⟩
  · rcases List.mem_cons.mp h with rfl | h
    · exact (tried part).1
    · exact before.1 other h part
  · have earlier := before.2 home part
    have room := (tried part).2
    simp only [borne]
    by_cases shared : entry.partition = none
    · simp only [shared, if_true] at room
      by_cases named : ∃ other ∈ entries, other.partition = home
      · have := room home (List.mem_cons_of_mem _ (List.mem_map.mpr named))
        grind
      · have := room none (by simp)
        have := borne_unnamed (entries := entries) (home := home) part (by grind)
        grind
    · simp only [shared, if_false] at room
      have := room entry.partition (by simp)
      grind

/-- The facts that are assumed and not proved (Dong, Roth and Su, 2022). -/
structure ReleaseRules (Random : Type → Type) [Monad Random] where
  /-- `Close cost p q`: telling `p` from `q` is as hard as for a Gaussian mechanism of that mu, run
  beside one that is (0, extra delta)-DP. -/
  Close : {α : Type} → Cost → Random α → Random α → Prop
  identical : ∀ {α} {cost : Cost} (p : Random α), (∀ part, 0 ≤ cost part) → Close cost p p
  two_steps : ∀ {α β} {first second : Cost} {p q : Random α} {f g : α → Random β},
    Close first p q → (∀ seen, Close second (f seen) (g seen)) →
    Close (fun part => first part + second part) (p >>= f) (q >>= g)

variable {Random : Type → Type} [Monad Random] (rules : ReleaseRules Random)

/-- A release that is worth its charge. Whether it reads a unit depends on that unit alone. -/
structure Request (Record Answer : Type) where
  entry : Entry
  reads : Record → Bool
  release : List Record → Random Answer
  is_private : ∀ a b, AddRemove a b → rules.Close entry.cost (release a) (release b)

/-- Each request follows from the answers so far. A refusal is the answer `none`. -/
inductive Study (Record Answer Output : Type) where
  | done (output : Output)
  | ask (request : Request rules Record Answer) (next : Option Answer → Study Record Answer Output)

variable {rules} {Record Answer Output : Type}

def runStudy (cap : Cost) (table : List Record) (entries : List Entry) :
    Study rules Record Answer Output → Random Output
  | .done output => pure output
  | .ask request next =>
    if admits cap entries request.entry then
      request.release (table.filter request.reads) >>= fun answer =>
        runStudy cap table (request.entry :: entries) (next (some answer))
    else runStudy cap table entries (next none)

/-- The owner's word: whatever the answers, this unit is read under one name at most. `home` is the
name that it has been read under so far. Which name that will be need not be known beforehand. -/
def OneHome (unit : Record) (home : Option String) : Study rules Record Answer Output → Prop
  | .done _ => True
  | .ask request next =>
    OneHome unit home (next none) ∧
    if request.reads unit ∧ request.entry.partition ≠ none then
      (home = none ∨ home = request.entry.partition) ∧
        ∀ answer, OneHome unit request.entry.partition (next (some answer))
    else ∀ answer, OneHome unit home (next (some answer))

/-- The tables differ by this unit. -/
def DifferBy (unit : Record) (a b : List Record) : Prop :=
  ∃ before after, (a = before ++ after ∧ b = before ++ unit :: after) ∨
    (b = before ++ after ∧ a = before ++ unit :: after)

variable {unit : Record} {a b : List Record}

theorem DifferBy.read (differ : DifferBy unit a b) {reads : Record → Bool} (h : reads unit = true) :
    AddRemove (a.filter reads) (b.filter reads) := by
  obtain ⟨before, after, ⟨rfl, rfl⟩ | ⟨rfl, rfl⟩⟩ := differ
  · exact .inl ⟨before.filter reads, unit, after.filter reads, by simp, by simp [h]⟩
  · exact .inr ⟨before.filter reads, unit, after.filter reads, by simp, by simp [h]⟩

theorem DifferBy.unread (differ : DifferBy unit a b) {reads : Record → Bool} (h : reads unit = false) :
    a.filter reads = b.filter reads := by
  obtain ⟨before, after, ⟨rfl, rfl⟩ | ⟨rfl, rfl⟩⟩ := differ <;> simp [h]

/-- The rest of a study costs a unit at most what its partition has left. -/
theorem rest_of_study (differ : DifferBy unit a b) (study : Study rules Record Answer Output)
    {home : Option String} {left : Cost} (word : OneHome unit home study) (within : Within cap entries)
    (enough : ∀ part, cap part ≤ left part + borne home part entries) :
    rules.Close left (runStudy cap a entries study) (runStudy cap b entries study) := by
  induction study generalizing entries home left with
  | done output =>
    exact rules.identical _ fun part => by have := enough part; have := within.2 home part; grind
  | ask request next ih =>
    unfold runStudy
    unfold OneHome at word
    split
    next admitted =>
      have still := partitions_within_cap within admitted
      have positive := still.1 request.entry (by simp)
      have step {first : Cost} {later : Option String}
          (close : rules.Close first (request.release (a.filter request.reads))
            (request.release (b.filter request.reads)))
          (word : ∀ answer, OneHome unit later (next (some answer)))
          (counted : ∀ part, first part + borne home part entries
            ≤ borne later part (request.entry :: entries)) :=
        rules.two_steps close fun answer =>
          ih (some answer) (left := fun part => left part - first part) (word answer) still
            fun part => by have := counted part; have := enough part; grind
      have whole (first : Cost) : (fun part => first part + (left part - first part)) = left := by
        funext part; grind
      cases read : request.reads unit
      · have close := rules.identical (cost := fun _ => 0)
          (request.release (b.filter request.reads)) fun _ => Rat.le_refl
        have := step (first := fun _ => 0) (later := home) (by rwa [differ.unread read])
          (by simpa [read] using word.2) fun part => by have := positive part; simp only [borne]; grind
        rwa [whole fun _ => 0] at this
      · have close := request.is_private _ _ (differ.read read)
        rw [← whole request.entry.cost]
        by_cases shared : request.entry.partition = none
        · exact step (later := home) close (by simpa [shared] using word.2)
            fun part => by simp [borne, shared]
        · have word := word.2
          rw [if_pos ⟨read, shared⟩] at word
          exact step close word.2 fun part => by
            have := shared_le_borne request.entry.partition part within.1
            simp only [borne]; grind
    next => exact ih none word.1 within enough

/-- On the owner's word, any study costs each unit at most the cap: in mu, and in extra delta. -/
theorem partitioned_composition (differ : DifferBy unit a b) (study : Study rules Record Answer Output)
    (word : OneHome unit none study) (valid : ∀ part, 0 ≤ cap part) :
    rules.Close cap (runStudy cap a [] study) (runStudy cap b [] study) :=
  rest_of_study differ study word ⟨by simp, fun _ => valid⟩ fun part => by simp only [borne]; grind

end Hushtab
